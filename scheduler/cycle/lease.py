"""The right to run one pass. A worker that lost it can no longer write."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import Error, connection
from django.db.models import QuerySet, Value
from django.db.models.functions import Least

from scheduler.models import Pass
from scheduler.models.passes import ring
from scheduler.models.writing import writing

LEASE_SECONDS = 30.0
NEVER = 1e12


class LeaseLost(Exception):
    """Another worker has taken over this pass."""


class Lease:
    def __init__(self, name: str, fence: int, errors: int = 0) -> None:
        self.name, self.fence, self.errors = name, fence, errors

    @classmethod
    def take(cls, row: Pass, holder: str) -> "Lease | None":
        """From here on, a wake-up lowers the due time again, so the pass runs once more."""
        taken = Pass.objects.filter(name=row.name, fence=row.fence).update(
            fence=row.fence + 1,
            holder=holder,
            lease_until=time.time() + LEASE_SECONDS,
            due_at=NEVER,
        )
        return cls(row.name, row.fence + 1, row.errors) if taken else None

    def _row(self) -> QuerySet[Pass]:
        return Pass.objects.filter(name=self.name, fence=self.fence).exclude(holder="")

    @contextmanager
    def writing(self) -> Iterator[None]:
        with writing():
            if not self._row().update(lease_until=time.time() + LEASE_SECONDS):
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

    def catch_up(self, fence: int) -> None:
        """Call it inside `writing`."""
        self._row().update(fence=fence)
        self.fence = fence

    def release(self, again_in: float, failed: bool = False) -> None:
        with writing():
            self._row().update(
                holder="",
                lease_until=0,
                due_at=Least("due_at", Value(time.time() + again_in)),
                errors=self.errors + 1 if failed else 0,
            )
            ring()
