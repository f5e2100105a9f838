"""Check: try a resource, when an admin has asked for that."""

from scheduler.cycle.lease import NEVER, Lease
from scheduler.models import Resource


def check(lease: Lease, resource: Resource) -> float:
    return NEVER
