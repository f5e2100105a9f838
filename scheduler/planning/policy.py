"""Provisional."""

from math import inf

from scheduler.planning.estimate import Estimate


class Policy:
    reservations = 1

    def size(self, estimate: Estimate | None, wall_time: float | None, cores: int) -> float:
        return cores**0.5 * (
            max(estimate.seconds, 10) + estimate.seconds / 100 if estimate else wall_time or 600
        )

    def key(self, size: float, standing: float) -> float:
        return size * (1 + 100 * standing)

    def patience(self) -> float:
        return 600

    def remaining(
        self, estimate: Estimate | None, wall_time: float | None, elapsed: float
    ) -> float:
        s = estimate.seconds if estimate else wall_time or 600
        return (
            s - elapsed
            if s > elapsed
            else min(max(elapsed, 1), max((wall_time or inf) - elapsed, 1))
        )

    def length(self, estimate: Estimate | None, wall_time: float | None) -> float:
        return estimate.seconds if estimate else wall_time or 599
