"""Tries the estimator on past runs, predicting each from those before it only."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

from scheduler.estimation.fitting import fit
from scheduler.estimation.model import Model
from scheduler.estimation.runs import Run
from scheduler.planning.estimate import Estimate

GROWTH = 0.05
WARM_UP = 10  # runs that a package has had before its predictions are scored


@dataclass(frozen=True)
class Score:
    runs: int
    error: float  # the median of |predicted - measured| / measured; NaN with no runs
    coverage: float  # the share of the runs that lay within their range


@dataclass(frozen=True)
class Scores:
    overall: Score
    packages: dict[str, Score]


def backtest(rows: Sequence[tuple[str, Run]]) -> list[Estimate | None]:
    """An estimate for each package and run; None for a package's first.

    A package is refitted after each of its first 40 runs, and then whenever they have grown by 5%.
    """
    places = defaultdict(list)
    for place, (package, _) in enumerate(rows):
        places[package].append(place)
    estimates: list[Estimate | None] = [None] * len(rows)
    for own in places.values():
        runs = [rows[place][1] for place in own]
        model: Model | None = None
        seen = 1
        while seen < len(runs):
            model = fit(runs[:seen], model)
            until = seen + max(1, int(seen * GROWTH))
            predicted = model.predict([run.case for run in runs[seen:until]])
            for place, estimate in zip(own[seen:until], predicted, strict=True):
                estimates[place] = estimate
            seen = until
    return estimates


def score(rows: Sequence[tuple[str, Run]], estimates: Sequence[Estimate | None]) -> Scores:
    """Runs that were cut short, or have no usable time, are not scored."""
    seen: Counter[str] = Counter()
    scored = defaultdict(list)
    for (package, run), estimate in zip(rows, estimates, strict=True):
        measured = not run.cut_short and 0 < run.seconds < math.inf
        if estimate and measured and seen[package] >= WARM_UP:
            scored[package].append((run.seconds, estimate))
        seen[package] += 1
    overall = _score([pair for pairs in scored.values() for pair in pairs])
    return Scores(overall, {package: _score(scored[package]) for package in sorted(scored)})


def _score(pairs: Sequence[tuple[float, Estimate]]) -> Score:
    if not pairs:
        return Score(0, math.nan, math.nan)
    return Score(
        len(pairs),
        median(abs(estimate.seconds - seconds) / seconds for seconds, estimate in pairs),
        fmean(estimate.low <= seconds <= estimate.high for seconds, estimate in pairs),
    )
