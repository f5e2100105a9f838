"""What has been learned about one package. Predicting needs numpy alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from scheduler.estimation.columns import LARGEST
from scheduler.estimation.curve import Constant, Curve
from scheduler.estimation.novelty import Seen, doubted
from scheduler.estimation.runs import Case
from scheduler.planning.estimate import Estimate

CHUNK = 512  # cases at a time, so that the matrices stay in the processor's cache
BEYOND, CUT = 3, "; those as long were cut short"
LIMITS = np.log([1e-3, 1e10])


def has_formula(case: Case) -> bool:
    return case.formula is not None and 0 < case.formula < LARGEST


@dataclass(frozen=True)
class Predictor:
    curve: Curve | Constant
    source: str
    only_cut_above: float = math.inf  # longer runs than this are known only as lower bounds

    def predict(self, cases: Sequence[Case]) -> list[Estimate]:
        estimates = []
        for first in range(0, len(cases), CHUNK):
            logs = self.curve.predict(cases[first : first + CHUNK])
            figures = np.exp(np.clip(logs, *LIMITS)).tolist()
            estimates += [
                Estimate(median, low, high, self.source)
                if median <= self.only_cut_above
                else Estimate(median, low, max(high, BEYOND * median), self.source + CUT)
                for median, low, high in zip(*figures, strict=True)
            ]
        return estimates


@dataclass(frozen=True)
class Model:
    runs: int
    method: str
    notes: tuple[str, ...]
    time: Predictor
    time_by_formula: Predictor | None = None  # for the cases that have one, while it helps
    peak_memory: Predictor | None = None
    seen: Seen = field(default_factory=dict)

    def predict(self, cases: Sequence[Case]) -> list[Estimate]:
        if self.time_by_formula is None:
            return self._plain(cases)
        guided = iter(self.time_by_formula.predict([c for c in cases if has_formula(c)]))
        plain = iter(self._plain([c for c in cases if not has_formula(c)]))
        return [next(guided if has_formula(case) else plain) for case in cases]

    def _plain(self, cases: Sequence[Case]) -> list[Estimate]:
        pairs = zip(self.time.predict(cases), cases, strict=True)
        return [doubted(estimate, case, self.seen) for estimate, case in pairs]

    def memory(self, cases: Sequence[Case]) -> list[Estimate | None]:
        """Peak memory in MB, or None if it has never been measured."""
        if self.peak_memory is None:
            return [None] * len(cases)
        return [*self.peak_memory.predict(cases)]
