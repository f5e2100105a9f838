"""The django-q task: one pass, over many of our tasks."""

import logging
import threading
from collections.abc import Callable
from contextlib import nullcontext

from django.db import connection

from providers.interface import ProviderError
from scheduler.cycle.check import check
from scheduler.cycle.drive import drive
from scheduler.cycle.expand import expand
from scheduler.cycle.fetch import fetch
from scheduler.cycle.fit import fit
from scheduler.cycle.lease import Lease, LeaseLost
from scheduler.cycle.plan import plan
from scheduler.cycle.send import send
from scheduler.cycle.tidy import tidy
from scheduler.cycle.transfer import transfer
from scheduler.cycle.warn import warn
from scheduler.cycle.watch import watch
from scheduler.models import Resource
from scheduler.models.passes import (
    CHECK,
    DRIVE,
    EXPAND,
    FETCH,
    FIT,
    PLAN,
    SEND,
    TIDY,
    TRANSFER,
    WARN,
    WATCH,
)
from scheduler.models.prepared import selecting

log = logging.getLogger(__name__)

LONGEST_BACK_OFF = 30

# Each gives the seconds until it should run again, if nothing wakes it.
_OF_THE_SITE: dict[str, Callable[[Lease], float]] = {
    PLAN: plan,
    EXPAND: expand,
    FETCH: fetch,
    FIT: fit,
    WARN: warn,
    TIDY: tidy,
}
_OF_A_RESOURCE: dict[str, Callable[[Lease, Resource], float]] = {
    DRIVE: drive,
    SEND: send,
    TRANSFER: transfer,
    WATCH: watch,
    CHECK: check,
}
_resource = selecting(lambda pk: Resource.objects.filter(pk=pk))


def is_slow(name: str) -> bool:
    return name.startswith((TRANSFER, EXPAND, FETCH, FIT, WARN, TIDY, WATCH, CHECK))


def run_aside(name: str, fence: int, errors: int) -> None:
    """In a thread, so that a resource that hangs takes no worker from the others."""

    def run() -> None:
        try:
            run_pass(name, fence, errors, remote=True)
        finally:
            connection.close()

    threading.Thread(target=run, daemon=True).start()


def run_pass(name: str, fence: int, errors: int, remote: bool = False) -> None:
    lease = Lease(name, fence, errors)
    kind, _, resource_id = name.partition(":")
    try:
        with lease.kept_alive() if remote or is_slow(name) else nullcontext():
            if not resource_id:
                lease.release(_OF_THE_SITE[kind](lease))
            elif found := _resource(int(resource_id)):
                lease.release(_OF_A_RESOURCE[kind](lease, found[0]))
    except LeaseLost:
        log.warning("The pass %s was taken over by another worker.", name)
    except Exception as error:
        expected = isinstance(error, ProviderError | OSError)
        log.warning("The pass %s failed: %s", name, error, exc_info=not expected)
        first, longest = (5, 10 * LONGEST_BACK_OFF) if kind == WATCH else (0.25, LONGEST_BACK_OFF)
        lease.release(min(first * 2 ** min(errors, 10), longest), failed=True)
