"""Expand: make the tasks of sweeps and fan-outs, and gather files for the steps that want many."""

from scheduler.actions.workflows.advancing import advance_slowly
from scheduler.cycle.lease import Lease

IDLE_SECONDS = 30.0
TURN_SECONDS = 0.02


def expand(lease: Lease) -> float:
    return TURN_SECONDS if advance_slowly() else IDLE_SECONDS
