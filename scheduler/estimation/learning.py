"""Learns one curve from measurements: selects, tunes, follows changes, blends and calibrates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scheduler.estimation.changes import lasting_change
from scheduler.estimation.columns import Floats, Indices, Own
from scheduler.estimation.curve import Blend, Curve
from scheduler.estimation.design import Design, Start, design
from scheduler.estimation.forest import grow, verdict
from scheduler.estimation.process import Regression, Solution
from scheduler.estimation.runs import Case
from scheduler.estimation.selection import select
from scheduler.estimation.tuning import Tuning, tune

MOST_CHANGES = 3
FEWEST_FOR_TREES = 60
TRUST_IN_ODD_RUNS = 0.002
TAILS = 4  # degrees of freedom of the noise's Student distribution


@dataclass(frozen=True)
class Effort:
    """What a fit may cost."""

    runs: int
    tuning_runs: int
    anchors: int
    trees: bool


@dataclass(frozen=True)
class Measurements:
    """Oldest first."""

    cases: Sequence[Case]
    logs: Floats
    fixed_trust: Floats  # for a figure that stands in for a lower bound; NaN for a real one

    def only(self, rows: Indices) -> "Measurements":
        return Measurements([self.cases[r] for r in rows], self.logs[rows], self.fixed_trust[rows])


@dataclass(frozen=True)
class Lesson:
    curve: Curve
    misses: Floats  # of each measurement, had it not been seen; NaN for the wild ones
    wild: int = 0
    changed: bool = False


def learn(given: Measurements, start: Start, effort: Effort, earlier: Tuning) -> Lesson:
    own = [Own.MACHINE, Own.CORES, *([Own.FORMULA] if start is Start.FORMULA else [])]
    targets = given.logs - start.of(given.cases)
    selection = select(given.cases, targets, own)
    tame = np.flatnonzero(~selection.wild)
    kept, level = given.only(tame), float(np.median(targets[tame]))
    targets = targets[tame] - level
    real = np.isnan(kept.fixed_trust)
    trust = np.where(real, np.where(selection.odd[tame], TRUST_IN_ODD_RUNS, 1), kept.fixed_trust)
    made = design(selection.columns, kept.cases)
    terms, axes = made.term_matrix(), made.axis_matrix()
    order = _most_telling_first(terms, effort)
    anchors = np.array(list({axes[row].tobytes(): row for row in order}.values())[: effort.anchors])

    changed = False
    for _ in range(MOST_CHANGES):
        sizes, tuning = tune(made, targets, trust, order[: effort.tuning_runs], earlier)
        regression = Regression(terms, axes, sizes, anchors)
        solution = regression.solve(targets, trust)
        shifts = lasting_change(regression, solution, targets, trust)
        if shifts is None:
            break
        targets, changed, earlier = targets + shifts, True, {}

    for _ in range(2):
        scores = solution.misses**2 / solution.variances
        scores /= max(float(np.median(scores)) / 0.55, 0.1)
        trust = np.where(real, (TAILS + 1) / (TAILS + scores), trust)
        solution = regression.solve(targets, trust)

    blend, misses, variances = None, solution.misses, solution.variances
    if effort.trees and len(targets) >= FEWEST_FOR_TREES:
        blend, misses, variances = _blend(made, solution, targets)
    scores = misses / np.sqrt(variances)
    down, up = _reaches(scores[real])
    reaches = down, max(up, _reaches(scores)[1])  # a lower bound can only stretch it upwards
    doubt = (0.25 / max(int(real.sum()), 0.5)) ** 2
    curve = Curve(start, level, selection.columns, solution.process, blend, reaches, doubt, tuning)
    all_misses = np.full(len(given.logs), np.nan)
    all_misses[tame] = misses
    return Lesson(curve, all_misses, int(selection.wild.sum()), changed)


def _most_telling_first(terms: Floats, effort: Effort) -> Indices:
    """The few runs that are least like any other, then a sample that favours recent ones."""
    count = len(terms)
    if count <= min(effort.anchors, effort.tuning_runs):
        return np.arange(count)
    inverse = np.linalg.inv(terms.T @ terms + 0.1 * np.eye(terms.shape[1]))
    leverages = (terms @ inverse * terms).sum(axis=1)
    turns = np.random.default_rng(0).exponential(size=count) / np.linspace(1, 3, count)
    turns[np.argsort(-leverages)[: effort.anchors // 6]] = 0
    return np.argsort(turns)


def _blend(
    made: Design, solution: Solution, targets: Floats
) -> tuple[Blend | None, Floats, Floats]:
    """Gives trees the share that does best on runs that neither they nor the process saw."""
    trend = solution.process.trend(made.term_matrix())
    forest, votes = grow(made.tree_matrix(solution.process.weights), targets - trend)
    centre, spread = verdict(votes)
    mean = targets - solution.misses
    shares = np.linspace(0, 1, 6)
    misses = solution.misses - shares[:, None] * (trend + centre - mean)
    share = float(shares[np.sqrt(np.abs(misses)).mean(axis=1).argmin()])
    if not share:
        return None, solution.misses, solution.variances
    blend = Blend(forest, share, max(float(spread.mean()), 1e-6))
    mean, variances = blend.apply(mean, solution.variances, trend, votes)
    return blend, targets - mean, variances


def _reaches(scores: Floats) -> tuple[float, float]:
    """The deciles of the standardised misses, drawn towards a cautious guess while they are few."""
    count = len(scores)
    deciles = np.quantile(scores, [0.1, 0.9]) * [-1, 1] if count else np.zeros(2)
    # The sizes were tuned on these same runs, which flatters them.
    flattery = 1 + 20 / (count + 45)
    down, up = (count * np.maximum(deciles, 0.1) * flattery + 8 * 1.6) / (count + 8)
    return float(down), float(up)
