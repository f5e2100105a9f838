from collections.abc import Iterator
from typing import Self

from django.db import models
from django.db.models import Q

from scheduler.catalog.commands import without_setup
from scheduler.models.jobs import Job
from scheduler.models.resources import Resource
from scheduler.models.rows import Row
from scheduler.models.tasks import Task


class Phase(models.TextChoices):
    PLANNED = "planned"
    RUNNING = "running"
    COLLECTING = "collecting"  # it has ended and holds no cores, but its outputs are not stored yet
    CLOSED = "closed"


ACTIVE = (Phase.PLANNED, Phase.RUNNING)


class Outcome(models.TextChoices):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    WALL_TIME = "wall_time"
    OUT_OF_MEMORY = "out_of_memory"
    PREEMPTED = "preempted"
    NODE_FAILURE = "node_failure"
    HELD = "held"
    LOST = "lost"
    WITHDRAWN = "withdrawn"
    CANCELLED = "cancelled"


class Stop(models.TextChoices):
    WITHDRAW = "withdraw"
    CANCEL = "cancel"
    PREEMPT = "preempt"


ENDING = (Stop.CANCEL, Stop.PREEMPT)  # these end it even if it runs


class AttemptSet(models.QuerySet["Attempt"]):
    def active(self) -> Self:
        return self.filter(phase__in=ACTIVE)

    def with_tasks(self) -> Self:
        """Without the parts of a task that the cycle never reads, and that can be large."""
        unread = ("outputs", "options", "tags", "metadata")
        return self.select_related("task").defer(*(f"task__{name}" for name in unread))

    def open(self) -> Self:
        return self.filter(phase__in=[*ACTIVE, Phase.COLLECTING])


class Attempt(Row):
    """One try at a task on one resource."""

    task = models.ForeignKey(Task, models.CASCADE, db_index=False, related_name="attempts")
    number = models.PositiveIntegerField()
    name = models.CharField(max_length=60)
    resource = models.ForeignKey(
        Resource, models.SET_NULL, null=True, db_index=False, related_name="attempts"
    )
    resource_name = models.CharField(max_length=100)
    job = models.ForeignKey(
        Job, models.DO_NOTHING, null=True, db_index=False, related_name="attempts"
    )
    version = models.CharField(max_length=100, blank=True)
    cores = models.PositiveIntegerField()
    launch = models.JSONField(help_text="Its exact commands, environment and input checksums.")
    lane_id = models.BigIntegerField()
    ahead_seconds = models.FloatField(null=True, help_text="Set while it waits ahead of time.")
    estimate = models.JSONField(null=True, help_text="What the planner expects of it.")

    phase = models.CharField(max_length=10, choices=Phase, default=Phase.PLANNED)
    inputs_due = models.BooleanField(default=False, help_text="They have yet to be sent.")
    stop = models.CharField(max_length=10, choices=Stop, blank=True)
    journal = models.CharField(max_length=32, blank=True, help_text="Stored before it is sent.")
    record = models.JSONField(default=dict, help_text="The runner's exit record.")
    outcome = models.CharField(max_length=20, choices=Outcome, blank=True)
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField()
    sent_at = models.DateTimeField(null=True)
    missing_since = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    objects = AttemptSet.as_manager()

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(fields=["phase", "resource"], name="open_attempts"),
            models.Index("job", condition=Q(job__isnull=False), name="attempts_by_job"),
        ]
        constraints = [
            models.UniqueConstraint("name", name="one_attempt_for_each_name"),
            models.UniqueConstraint("task", "number", name="one_attempt_for_each_number"),
            models.CheckConstraint(
                condition=Q(phase=Phase.CLOSED) ^ Q(outcome=""), name="closed_with_an_outcome"
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def commands(self) -> list[list[str]]:
        """As users may see them: an installation's set-up lines can hold secrets."""
        return [without_setup(command["argv"]) for command in self.launch["commands"]]

    @property
    def address(self) -> str:
        """Where its resource keeps its files."""
        job = self.launch.get("job")
        return f"{job}/{self.name}" if job else self.name

    def new_allocations(self) -> Iterator["Allocation"]:
        for hold, cores in zip(self.launch["holds"], self.launch["cores"], strict=True):
            yield Allocation.new(
                attempt_id=self.pk, **{**hold, "cores": cores}, held_cores=hold["cores"]
            )

    @property
    def exit_code(self) -> int | None:
        code: int | None = self.record.get("exit_code")
        return code


class Allocation(Row):
    """What an attempt has of one node."""

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="allocations")
    node = models.CharField(max_length=100)
    cores = models.PositiveIntegerField()
    held_cores = models.PositiveIntegerField(help_text="All of the node's, for an exclusive task.")
    memory_mb = models.PositiveBigIntegerField("memory (MB)")
    gpus = models.PositiveIntegerField("GPUs")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.cores} on {self.node}"
