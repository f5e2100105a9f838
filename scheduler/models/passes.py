"""One row for each pass of the cycle, and the wake-ups that make it due."""

import os
import time
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import connection, models, transaction

from scheduler.models.prepared import updating
from scheduler.models.resources import Resource
from scheduler.models.writing import on_postgresql

OF_THE_SITE = ("plan", "expand", "fetch", "fit", "warn", "tidy")
PLAN, EXPAND, FETCH, FIT, WARN, TIDY = OF_THE_SITE
OF_A_RESOURCE = DRIVE, SEND, TRANSFER, WATCH = "drive", "send", "transfer", "watch"
CHECK = "check"  # of a resource too, from the first time that an admin asks
CHANNEL = "jobferry"
SOON_SECONDS = 1.0


class Pass(models.Model):
    """Times are seconds since 1970."""

    name = models.CharField(max_length=50, primary_key=True)
    resource = models.ForeignKey(Resource, models.CASCADE, null=True, related_name="+")
    remote = models.BooleanField(default=False, help_text="It may wait long for its resource.")
    due_at = models.FloatField(default=0)
    holder = models.CharField(max_length=300, blank=True)
    lease_until = models.FloatField(default=0)
    fence = models.BigIntegerField(default=0, help_text="Rises with each lease.")
    errors = models.PositiveIntegerField(default=0, help_text="In a row.")

    class Meta:
        verbose_name_plural = "passes"

    def __str__(self) -> str:
        return self.name


def pass_name(kind: str, resource_id: int | None) -> str:
    return f"{kind}:{resource_id}"


def bell_path() -> Path:
    """The named pipe on which this host's brokers sleep."""
    return Path(settings.DATA, f"bell-{settings.HOST_NAME}" if on_postgresql() else "bell")


def wake(*names: str) -> None:
    """Make passes due once this transaction commits. One that is running will run again."""
    if sum(map(_make_due, names)):
        ring()


_make_due = updating(lambda name: (Pass.objects.filter(name=name, due_at__gt=0), {"due_at": 0}))


def wake_soon(name: str) -> None:
    """Within a few seconds, and with no ring, for a pass that gathers what many have left."""
    _make_due_by(name, time.time() + SOON_SECONDS)


_make_due_by = updating(
    lambda name, at: (Pass.objects.filter(name=name, due_at__gt=at), {"due_at": at})
)


def ring() -> None:
    """Have the brokers look at the passes. A ring that is lost costs a few seconds."""
    if on_postgresql():
        with connection.cursor() as cursor:
            cursor.execute(f"NOTIFY {CHANNEL}")
    else:
        transaction.on_commit(_ring_pipe)


def _ring_pipe() -> None:
    with suppress(OSError):
        descriptor = os.open(bell_path(), os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(descriptor, b"\n")
        finally:
            os.close(descriptor)
