"""How long a task should take, as the planner is told it."""

from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from statistics import NormalDist

MOMENT = 10.0  # nobody minds a wait more because the task takes less than these seconds
INSTANT = 0.001  # keeps logarithms and ratios of seconds finite

Outcomes = tuple[tuple[float, float], ...]  # rising seconds, each with its chance

_TENTHS = tuple((index + 0.5) / 10 for index in range(10))
_SPREADS = tuple(NormalDist().inv_cdf(part) / NormalDist().inv_cdf(0.9) for part in _TENTHS)


@dataclass(frozen=True)
class Estimate:
    """The median run time, and the range that holds four runs in five."""

    seconds: float
    low: float
    high: float
    source: str
    outcomes: Outcomes = field(default=(), repr=False)  # without them, each side is log-normal

    @classmethod
    def of(cls, outcomes: Outcomes, source: str) -> "Estimate":
        seconds, low, high = _quantiles(outcomes, (0.5, 0.1, 0.9))
        return cls(seconds, low, high, source, outcomes)

    @cached_property
    def mean(self) -> float:
        return sum(seconds * chance for seconds, chance in self._outcomes)

    @cached_property
    def haste(self) -> float:
        """The slowdown that one second of waiting is expected to add."""
        return sum(chance / max(seconds, MOMENT) for seconds, chance in self._outcomes)

    @cached_property
    def tenths(self) -> tuple[float, ...]:
        """Ten equally likely run times, in rising order."""
        return _quantiles(self._outcomes, _TENTHS)

    @property
    def _outcomes(self) -> Outcomes:
        if self.outcomes:
            return self.outcomes
        median = max(self.seconds, INSTANT)
        below, above = median / min(max(self.low, INSTANT), median), max(self.high / median, 1)
        return tuple((median * (below if each < 0 else above) ** each, 0.1) for each in _SPREADS)


def _quantiles(outcomes: Outcomes, parts: tuple[float, ...]) -> tuple[float, ...]:
    sums = list(accumulate([chance for _, chance in outcomes]))
    return tuple([outcomes[bisect_left(sums, part * sums[-1])][0] for part in parts])
