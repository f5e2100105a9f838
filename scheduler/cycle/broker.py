"""The django-q broker. Its queue is the table of passes: it hands out the rows that are due."""

import logging
import os
import time

from django.conf import settings
from django.db import Error, connection
from django.db.models import Q, QuerySet
from django_q.brokers import Broker
from django_q.conf import Conf
from django_q.signing import SignedPackage

from scheduler.cycle.bell import Bell
from scheduler.cycle.lease import Lease
from scheduler.cycle.passes import is_slow, run_aside, run_pass
from scheduler.models import Pass
from scheduler.models.passes import wake
from scheduler.models.prepared import selecting
from scheduler.models.writing import on_postgresql, writing

log = logging.getLogger(__name__)

LONGEST_SLEEP, RETRY_SECONDS = 3.0, 1.0
LONGEST_DELAY = 3600  # a due time further off than this comes from a clock that was set back


class PassBroker(Broker):  # type: ignore[misc]
    _bell: Bell | None = None
    _sleep = 0.0

    def ping(self) -> bool:
        return True

    def info(self) -> str:
        return "jobferry passes"

    def set_stat(self, key: str, value: str, timeout: int) -> None:
        """The leases show what runs."""

    def dequeue(self) -> list[tuple[str, str]]:
        try:
            if self._bell is None:
                self._bell = Bell()
                free_leases_of_this_host()
            return [_package(*taken) for taken in self._take_due(self._bell.wait(self._sleep))]
        except (Error, connection.Database.Error) as error:  # type: ignore[attr-defined]
            log.warning("The database does not answer; trying again: %s", error)
            connection.close()
            time.sleep(RETRY_SECONDS)
            return []

    def _take_due(self, asked_for: list[str]) -> list[tuple[Lease, bool]]:
        holder, now = f"{settings.HOST_NAME} {os.getpid()}", time.time()
        rows = _passes(settings.HOST_NAME)
        running = [
            r.name for r in rows if r.holder == holder and r.lease_until > now and not r.remote
        ]
        due, self._sleep = [], LONGEST_SLEEP
        for row in rows:
            # A row that still has a holder when its lease ends was never finished.
            due_at = row.lease_until if row.holder else 0 if row.name in asked_for else row.due_at
            if now < due_at < now + LONGEST_DELAY:
                self._sleep = min(self._sleep, due_at - now)
            elif row.remote:
                due.append(row)
            elif _has_room(row.name, running):
                running.append(row.name)
                due.append(row)
        later = set(asked_for) - {row.name for row in due}
        if not due and not later:
            return []
        with writing():
            wake(*later)
            return [(lease, row.remote) for row in due if (lease := Lease.take(row, holder))]


@selecting
def _passes(host: str) -> QuerySet[Pass]:
    mine = Q(resource=None) | Q(resource__host="") | Q(resource__host=host)
    return Pass.objects.filter(mine if on_postgresql() else Q()).order_by("due_at")


def _has_room(name: str, running: list[str]) -> bool:
    """Copies get at most half of the workers, so plan and drive always find one."""
    copies = sum(map(is_slow, running))
    return len(running) < Conf.WORKERS and not (is_slow(name) and copies >= Conf.WORKERS // 2)


def _package(lease: Lease, aside: bool) -> tuple[str, str]:
    task = {
        "id": f"{lease.name}/{lease.fence}",
        "name": lease.name,
        "func": run_aside if aside else run_pass,
    }
    task |= {"args": (lease.name, lease.fence, lease.errors), "kwargs": {}, "timeout": -1}
    return lease.name, SignedPackage.dumps(task)


def free_leases_of_this_host() -> None:
    """After a crash, do not wait for leases to run out. A living holder is fenced off."""
    with writing():
        held = Q(holder__startswith=f"{settings.HOST_NAME} ") if on_postgresql() else Q()
        Pass.objects.filter(held).update(holder="", lease_until=0)
        Pass.objects.update(due_at=0)
