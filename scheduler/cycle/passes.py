"""The django-q task: one pass, over many of our tasks."""

import logging
from collections.abc import Callable
from contextlib import nullcontext

from providers.interface import ProviderError
from scheduler.cycle.drive import drive
from scheduler.cycle.fetch import fetch
from scheduler.cycle.lease import Lease, LeaseLost
from scheduler.cycle.plan import plan
from scheduler.cycle.tidy import tidy
from scheduler.cycle.transfer import transfer
from scheduler.models import Resource
from scheduler.models.passes import DRIVE, FETCH, PLAN, TIDY, TRANSFER

log = logging.getLogger(__name__)

LONGEST_BACK_OFF = 30

# Each gives the seconds until it should run again, if nothing wakes it.
_OF_THE_SITE: dict[str, Callable[[Lease], float]] = {PLAN: plan, FETCH: fetch, TIDY: tidy}
_OF_A_RESOURCE: dict[str, Callable[[Lease, Resource], float]] = {DRIVE: drive, TRANSFER: transfer}


def is_slow(name: str) -> bool:
    return name.startswith((TRANSFER, FETCH, TIDY))


def run_pass(name: str, fence: int, errors: int) -> None:
    lease = Lease(name, fence, errors)
    kind, _, resource_id = name.partition(":")
    try:
        with lease.kept_alive() if is_slow(name) else nullcontext():
            if not resource_id:
                lease.release(_OF_THE_SITE[kind](lease))
            elif resource := Resource.objects.filter(pk=resource_id).first():
                lease.release(_OF_A_RESOURCE[kind](lease, resource))
    except LeaseLost:
        log.warning("The pass %s was taken over by another worker.", name)
    except Exception as error:
        expected = isinstance(error, ProviderError | OSError)
        log.warning("The pass %s failed: %s", name, error, exc_info=not expected)
        lease.release(min(0.25 * 2 ** min(errors, 10), LONGEST_BACK_OFF), failed=True)
