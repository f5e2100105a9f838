"""Flow and expand: move workflows on. The second does what can take long."""

from scheduler.actions.workflows.advancing import advance, advance_slowly
from scheduler.cycle.lease import Lease

IDLE_SECONDS = 30.0
TURN_SECONDS = 0.02  # so that other writers get the lock


def flow(lease: Lease) -> float:
    with lease.writing():
        return TURN_SECONDS if advance() else IDLE_SECONDS


def expand(lease: Lease) -> float:
    return TURN_SECONDS if advance_slowly() else IDLE_SECONDS
