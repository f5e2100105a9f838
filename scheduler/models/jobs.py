from typing import Self

from django.db import models
from django.db.models import Q

from providers.batch.dialect import Request
from providers.found import FoundJob
from scheduler.models.resources import Resource

PREFIX = "jf"  # of the names of ours


class JobState(models.TextChoices):
    PLANNED = "planned"  # ours, and not known to be in the queue yet
    WAITING = "waiting"
    RUNNING = "running"
    UNKNOWN = "unknown"  # it counts as alive
    ENDED = "ended"


class JobSet(models.QuerySet["Job"]):
    def open(self) -> Self:
        return self.filter(closed_at=None)

    def followed(self) -> Self:
        """Ours that the cycle still looks after."""
        return self.filter(closed_at=None, ours=True)


class Job(models.Model):
    """An entry in a resource's own queue, ours or not. It stays after the cluster forgets it."""

    resource = models.ForeignKey(
        Resource, models.SET_NULL, null=True, db_index=False, related_name="jobs"
    )
    resource_name = models.CharField(max_length=100)
    native_id = models.CharField("id there", max_length=255, blank=True)
    name = models.CharField(max_length=255, blank=True)
    owner = models.CharField(max_length=255, blank=True)
    ours = models.BooleanField(default=False)
    state = models.CharField(max_length=10, choices=JobState, default=JobState.PLANNED)
    raw_state = models.CharField("state there", max_length=255, blank=True)
    fate = models.CharField(max_length=20, blank=True, help_text="How it ended, or has to.")
    reason = models.TextField(blank=True)
    queue = models.CharField(max_length=255, blank=True)
    cores = models.PositiveIntegerField(default=0)
    nodes = models.JSONField(default=list)
    wall_time = models.FloatField(null=True)
    submitted_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    closed_at = models.DateTimeField(null=True, help_text="When we knew that it was over.")

    # The rest is only for ours. Its moments are on the server's clock.
    request = models.JSONField(default=dict)
    size = models.JSONField(default=dict, help_text="What its runner may hand out.")
    script = models.TextField(blank=True, help_text="Stored before it is sent.")
    needs_seconds = models.FloatField(default=0, help_text="The time clear of downtime.")
    spread = models.BooleanField(default=False, help_text="The batch system starts its ranks.")
    pool = models.CharField(max_length=32, blank=True, help_text="Like pilots have the same.")
    lane_id = models.BigIntegerField(null=True)  # that asked for the pilot
    kept = models.BooleanField(default=False, help_text="A pilot that makes up the minimum.")
    closing = models.BooleanField(default=False, help_text="A pilot that takes no more.")
    sent_at = models.DateTimeField(null=True)
    running_since = models.DateTimeField(null=True)
    missing_since = models.DateTimeField(null=True)
    stop_at = models.DateTimeField(null=True, help_text="When we resolved to end it.")
    cancelled_at = models.DateTimeField(null=True)

    objects = JobSet.as_manager()

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index("resource", "ours", condition=Q(closed_at=None), name="open_jobs"),
            models.Index("native_id", "resource", name="jobs_by_id"),
        ]
        constraints = [
            models.UniqueConstraint("name", condition=Q(ours=True), name="one_job_for_each_name")
        ]

    def __str__(self) -> str:
        return f"{self.native_id or self.name} on {self.resource_name}"

    @property
    def pilot(self) -> bool:
        return bool(self.pool)

    @property
    def unplaced(self) -> bool:
        """Until it starts, the nodes in its attempt's plan only give its shape."""
        return not (self.pilot or self.running_since)

    @property
    def asked(self) -> Request:
        return Request(**self.request)

    def take(self, found: FoundJob) -> None:
        """Copy what a listing says. What it leaves out stays as it was."""
        self.native_id, self.state, self.reason = found.id[:255], found.state, _text(found.reason)
        for name in ("name", "owner", "raw_state", "queue"):
            setattr(self, name, _text(getattr(found, name))[:255] or getattr(self, name))
        for name in ("cores", "wall_time", "submitted_at", "started_at", "ended_at"):
            setattr(self, name, getattr(found, name) or getattr(self, name))
        self.nodes = list(found.nodes) or self.nodes


def _text(words: str) -> str:
    return words.replace("\0", "")
