"""One learned quantity, time or memory, as a function of the case. All is in logarithms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scheduler.estimation.columns import Column, Floats
from scheduler.estimation.design import Start, design
from scheduler.estimation.forest import Forest, verdict
from scheduler.estimation.process import Process
from scheduler.estimation.runs import Case
from scheduler.estimation.tuning import Tuning

NORMAL_DECILE = 1.2816


@dataclass(frozen=True)
class Blend:
    """Trees that offer a second opinion on the departures from the trend."""

    forest: Forest
    share: float
    usual_spread: float

    def apply(
        self, mean: Floats, variance: Floats, trend: Floats, votes: Floats
    ) -> tuple[Floats, Floats]:
        centre, spread = verdict(votes)
        discord = 1 + self.share * (spread / self.usual_spread - 1)
        return mean + self.share * (trend + centre - mean), variance * np.maximum(discord, 0.1)


@dataclass(frozen=True)
class Curve:
    start: Start
    level: float
    columns: tuple[Column, ...]
    process: Process
    blend: Blend | None
    reaches: tuple[float, float]  # of the range, down and up, in standard deviations
    doubt: float  # the variance that comes from having few runs
    tuning: Tuning

    def predict(self, cases: Sequence[Case]) -> Floats:
        """Three rows: the medians, and the low and the high ends of their ranges."""
        made = design(self.columns, cases)
        terms = made.term_matrix()
        mean, variance = self.process.predict(terms, made.axis_matrix())
        if self.blend:
            votes = self.blend.forest.votes(made.tree_matrix(self.process.weights))
            mean, variance = self.blend.apply(mean, variance, self.process.trend(terms), votes)
        mean = mean + self.level + self.start.of(cases)
        doubt = NORMAL_DECILE**2 * (made.doubt + self.doubt)
        down, up = (np.sqrt(reach**2 * variance + doubt) for reach in self.reaches)
        return np.array([mean, mean - down, mean + up])


@dataclass(frozen=True)
class Constant:
    """The last resort: one figure for every case."""

    level: float
    low: float
    high: float

    def predict(self, cases: Sequence[Case]) -> Floats:
        return np.tile([[self.level], [self.low], [self.high]], len(cases))
