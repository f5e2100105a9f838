"""How long a task should take, as the planner is told it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """The median run time, and the range that holds four runs in five."""

    seconds: float
    low: float
    high: float
    source: str
