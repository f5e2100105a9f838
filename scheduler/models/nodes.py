from datetime import datetime
from typing import Self

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone

from scheduler.models.checks import A_MILLION, NAME, typed
from scheduler.models.fields import SoftwareField
from scheduler.models.resources import Resource
from scheduler.problems import unknown

# What discovery finds, unless a person has given it.
DESCRIBED = ("cores", "sockets", "memory_mb", "gpus", "software", "rack")


class Node(models.Model):
    """One machine of a resource."""

    resource = models.ForeignKey(Resource, models.CASCADE, related_name="nodes")
    name = models.CharField(max_length=100, validators=[NAME])
    cores = models.PositiveIntegerField(validators=[MinValueValidator(1), A_MILLION])
    sockets = models.PositiveIntegerField(default=1, validators=[MinValueValidator(1), A_MILLION])
    memory_mb = models.PositiveIntegerField(
        "memory (MB)", default=0, help_text="0: that of the machine."
    )
    gpus = models.PositiveIntegerField("GPUs", default=0, validators=[A_MILLION])
    software = SoftwareField(max_length=2000, blank=True, help_text="Such as: linux, avx512")
    rack = models.CharField(max_length=100, blank=True)
    cloud = models.BooleanField(default=False, help_text="Off: on premises.")
    enabled = models.BooleanField(default=True, help_text="Off: drained; nothing new starts here.")
    discovered = models.BooleanField(default=False, editable=False)
    queues = models.JSONField(default=list, editable=False)
    state = models.CharField(max_length=10, default="up", editable=False)
    raw_state = models.CharField("state there", max_length=300, blank=True, editable=False)
    busy_cores = models.PositiveIntegerField("cores that others use", default=0, editable=False)
    failures = models.JSONField(null=True, editable=False)  # in a row: see `actions/suspects.py`

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["resource", "name"],
                name="one_node_for_each_name",
                violation_error_message="The resource has a node with this name.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        # Only a person's edit comes through here, and discovery must not undo it.
        size = {field: getattr(self, field) for field in ("name", *DESCRIBED)}
        self.discovered = self.discovered and Node.objects.filter(pk=self.pk, **size).exists()


class DowntimeSet(models.QuerySet["Downtime"]):
    def ahead(self, now: datetime | None = None) -> Self:
        return self.filter(ends_at__gt=now or timezone.now())


class Downtime(models.Model):
    """A window that the planner keeps clear. It ends no task."""

    resource = models.ForeignKey(Resource, models.CASCADE, related_name="downtimes")
    nodes = models.JSONField(default=list, blank=True, help_text="Empty: all nodes.")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()
    reason = models.CharField(max_length=300, blank=True)
    set_aside = models.BooleanField(default=False, editable=False)  # for failing task after task

    objects = DowntimeSet.as_manager()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.resource} from {timezone.localtime(self.starts_at):%Y-%m-%d %H:%M}"

    def clean(self) -> None:
        check_node_names(self)
        if self.starts_at and self.ends_at and self.ends_at <= self.starts_at:
            raise ValidationError({"ends_at": "It must end after it starts."})
        self.nodes = sorted(self.nodes)
        same = Downtime.objects.filter(resource=self.resource_id, starts_at=self.starts_at)
        if self.nodes in same.exclude(pk=self.pk).values_list("nodes", flat=True):
            raise ValidationError("These nodes have a downtime that starts then.")


def check_node_names(row: models.Model) -> None:
    """A row's `nodes` must be its resource's, once those are known."""
    known = list(
        Node.objects.filter(resource=vars(row)["resource_id"]).values_list("name", flat=True)
    )
    for name in typed(row, "nodes", list[str], '["n1", "n2"]'):
        if known and name not in known:
            raise ValidationError({"nodes": unknown("node", name, known)})
