"""The right to run one pass. A worker that lost it can no longer write."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.db import Error, connection
from django.db.models import F, FloatField, QuerySet
from django.db.models.functions import Least

from scheduler.models import Pass
from scheduler.models.passes import ring
from scheduler.models.prepared import updating
from scheduler.models.writing import writing

LEASE_SECONDS = 30.0
NEVER = 1e12


def _held(name: Any, fence: Any) -> QuerySet[Pass]:
    return Pass.objects.filter(name=name, fence=fence).exclude(holder="")


_take = updating(
    lambda name, fence, holder, until: (
        Pass.objects.filter(name=name, fence=fence),
        {"fence": F("fence") + 1, "holder": holder, "lease_until": until, "due_at": NEVER},
    )
)
_renew = updating(lambda name, fence, until: (_held(name, fence), {"lease_until": until}))
_forget_wake_ups = updating(lambda name, fence: (_held(name, fence), {"due_at": NEVER}))
_release = updating(
    lambda name, fence, due_at, errors: (
        _held(name, fence),
        {
            "holder": "",
            "lease_until": 0,
            "due_at": Least("due_at", due_at, output_field=FloatField()),
            "errors": errors,
        },
    )
)


class LeaseLost(Exception):
    """Another worker has taken over this pass."""


class Lease:
    def __init__(self, name: str, fence: int, errors: int = 0) -> None:
        self.name, self.fence, self.errors = name, fence, errors

    @classmethod
    def take(cls, row: Pass, holder: str) -> "Lease | None":
        """From here on, a wake-up lowers the due time again, so the pass runs once more."""
        taken = _take(row.name, row.fence, holder, time.time() + LEASE_SECONDS)
        return cls(row.name, row.fence + 1, row.errors) if taken else None

    @contextmanager
    def writing(self) -> Iterator[None]:
        with writing():
            if not _renew(self.name, self.fence, time.time() + LEASE_SECONDS):
                raise LeaseLost(self.name)
            yield

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        """Renew the lease from a thread: one copy or search can outlast it."""
        done = threading.Event()

        def renew() -> None:
            while not done.wait(LEASE_SECONDS / 4):
                with suppress(LeaseLost, Error), self.writing():
                    pass
            connection.close()

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def forget_wake_ups(self) -> None:
        """Call it inside `writing`, before reading all that they can have been about."""
        _forget_wake_ups(self.name, self.fence)

    def catch_up(self, fence: int) -> None:
        """Call it inside `writing`."""
        _held(self.name, self.fence).update(fence=fence)
        self.fence = fence

    def release(self, again_in: float, failed: bool = False) -> None:
        """One statement on one row, so it need not wait for the write lock."""
        _release(self.name, self.fence, time.time() + again_in, (self.errors + 1) * failed)
        ring()
