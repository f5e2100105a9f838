from collections.abc import Iterable
from datetime import datetime

from django.db import models

from scheduler.models.rows import Row
from scheduler.models.tasks import Task

PHASES = ("postponed", "queued", "brokering", "calculation")
LONG_RUNS = models.Q(seconds__gte=10)
OVERHEADS = ("estimation", "planning", "provider", "remote_queue", "input_copy", "output_copy")


class Estimation(Row):
    """What one attempt at a task was expected to take, and later what it took."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="estimations")
    attempt_number = models.PositiveIntegerField()
    resource = models.CharField(max_length=100)
    cores = models.JSONField(help_text="By node.")
    seconds = models.FloatField()
    low_seconds = models.FloatField()
    high_seconds = models.FloatField()
    memory_mb = models.FloatField("peak memory (MB)", null=True)
    wait_seconds = models.FloatField(help_text="In the resource's own queue, and for copies.")
    cost = models.FloatField()
    source = models.CharField(max_length=300)
    actual_seconds = models.FloatField(null=True, help_text="Once it has succeeded.")
    error = models.FloatField(null=True, help_text="The estimate over the actual time, less 1.")
    created_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.seconds:g} s on {self.resource}"


class Sample(Row):
    """A measured or imported run. It outlives its task."""

    package = models.CharField(max_length=100, help_text="In lower case.")
    method = models.CharField(max_length=200, blank=True)
    params = models.JSONField()
    features = models.JSONField()
    resource = models.CharField(max_length=100)
    cores = models.PositiveIntegerField()
    seconds = models.FloatField()
    peak_memory_mb = models.PositiveIntegerField("peak memory (MB)")
    cut_short = models.BooleanField(help_text="Then the time is a lower bound.")
    person = models.BigIntegerField(null=True, help_text="The id of the user who ran it.")
    wall_time = models.FloatField(null=True)
    wait_seconds = models.FloatField(null=True, help_text="In a batch system's queue.")
    copy_seconds = models.FloatField(null=True)
    imported = models.CharField(
        max_length=32, blank=True, help_text="A checksum of its row, so that it counts once."
    )
    at = models.DateTimeField(help_text="When it ended.")

    class Meta:
        indexes = [
            models.Index("package", "id", name="samples_by_package"),
            models.Index("package", "id", condition=LONG_RUNS, name="long_samples"),
        ]

    def __str__(self) -> str:
        return f"{self.package}: {self.seconds:g} s"


class Fit(models.Model):
    """What has been learned from a package's samples. It is a cache: deleting it loses nothing."""

    package = models.OneToOneField("scheduler.Package", models.CASCADE, related_name="fit")
    stamp = models.CharField(max_length=32, help_text="Changes with what it was fitted on.")
    last_sample = models.BigIntegerField()
    runs = models.PositiveIntegerField()
    method = models.CharField(max_length=300, blank=True)
    problem = models.TextField(blank=True, help_text="What it had to leave out, or fall back on.")
    learned = models.TextField(editable=False)
    took = models.FloatField(help_text="The seconds that fitting took.")
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"fit of {self.package}"


class TimeMeasurement(Row):
    """Where the seconds of one try at a task went. The four phases add up to the whole."""

    task = models.ForeignKey(
        Task, models.CASCADE, db_constraint=False, related_name="time_measurements"
    )
    cores = models.PositiveIntegerField(default=0)
    postponed = models.FloatField(default=0)
    queued = models.FloatField(default=0)
    brokering = models.FloatField(default=0)
    calculation = models.FloatField(default=0)
    estimation = models.FloatField(default=0)
    planning = models.FloatField(default=0)
    provider = models.FloatField(default=0)
    remote_queue = models.FloatField(default=0)
    input_copy = models.FloatField(default=0)
    output_copy = models.FloatField(default=0)

    def __str__(self) -> str:
        return f"times of task {self.task_id}"


def phases_until(task: Task, now: datetime, calculation: float | None = None) -> dict[str, float]:
    """The phases of a task's latest try. A runner's own measure of the calculation is exact."""
    scheduled = task.scheduled_at or now
    ready = min(max(task.ready_at or now, task.waiting_since), scheduled)
    if calculation is None:
        calculation = (now - task.started_at).total_seconds() if task.started_at else 0
    return {
        "postponed": max((ready - task.waiting_since).total_seconds(), 0),
        "queued": (scheduled - ready).total_seconds(),
        "brokering": max((now - scheduled).total_seconds() - calculation, 0),
        "calculation": max(calculation, 0),
    }


def times_of(task: Task, measured: Iterable[TimeMeasurement], now: datetime) -> dict[str, float]:
    """The seconds of all tries so far, by phase and overhead."""
    tries = [vars(row) for row in measured]
    if not task.ended:
        tries.append(phases_until(task, now))
    return {name: round(sum(t.get(name, 0) for t in tries), 4) for name in PHASES + OVERHEADS}
