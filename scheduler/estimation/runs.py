"""What an estimator learns from, and what it is asked about."""

from collections.abc import Mapping
from dataclasses import dataclass

Traits = Mapping[str, float | str]  # method, parameters, input size and features, by name


@dataclass(frozen=True)
class Case:
    """One way to run a task of a package."""

    traits: Traits
    cores: int
    machine: str
    formula: float | None = None  # the seconds that a launch rule gives for it


@dataclass(frozen=True)
class Run:
    case: Case
    seconds: float
    cut_short: bool = False  # then the time and the memory are lower bounds
    peak_memory_mb: float = 0  # 0 when it was not measured
