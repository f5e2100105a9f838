from typing import Any, Self, TypeVar

from django.contrib.auth.models import Group
from django.db import models
from django.db.models import Q
from django.utils import timezone

from scheduler.catalog.package import Package as Spec
from scheduler.models.accounts import User
from scheduler.models.fields import ExactJSONField
from scheduler.models.packages import Definition
from scheduler.models.rows import Row

M = TypeVar("M", bound=models.Model)


class State(models.TextChoices):
    DEFINED = "defined"
    QUEUED = "queued"
    SCHEDULED = "scheduled"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


ENDED = (State.COMPLETED, State.FAILED, State.CANCELLED)
MOVING = (State.QUEUED, State.SCHEDULED, State.RUNNING)


class Priority(models.TextChoices):
    """From the lowest to the highest."""

    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"
    URGENT = "urgent"


RANK = {name: rank for rank, name in enumerate(Priority.values)}


def visibility(user: User, path: str = "") -> Q:
    """The one rule for who sees work: its owner, who submitted it, its project, and superusers."""
    if user.is_superuser:
        return Q()
    ways = {"owner": user, "submitted_by": user, "project__in": user.groups.all()}
    return Q(*((path + name, value) for name, value in ways.items()), _connector=Q.OR)


class WorkSet(models.QuerySet[M]):
    def visible_to(self, user: User) -> Self:
        return self.filter(visibility(user))

    def of(self, user: User) -> Self:
        """The user's own, without those that a project or an admin's rights add."""
        return self.filter(Q(owner=user) | Q(submitted_by=user))


class Work(Row):
    """What tasks and workflows share."""

    name = models.CharField(max_length=200, blank=True)
    owner = models.ForeignKey(User, models.PROTECT, db_index=False, related_name="+")
    submitted_by = models.ForeignKey(User, models.PROTECT, db_index=False, related_name="+")
    project = models.ForeignKey(Group, models.SET_NULL, null=True, db_index=False, related_name="+")
    created_at = models.DateTimeField()

    class Meta:
        abstract = True


class Workflow(Work):
    """Tasks submitted together."""

    state = models.CharField(max_length=10, help_text="As its last event told it.")
    cancelled = models.BooleanField(default=False)
    rounds = models.PositiveIntegerField(default=0, help_text="Rises with each retry.")
    priority = models.CharField(max_length=10, blank=True, help_text="Set once it is changed.")

    objects = WorkSet.as_manager()

    class Meta:
        indexes = [
            models.Index("owner", name="workflows_by_owner"),
            models.Index("submitted_by", name="workflows_by_submitter"),
        ]

    def __str__(self) -> str:
        return self.name or f"workflow {self.pk}"


class TaskSet(WorkSet["Task"]):
    def of(self, user: User, with_workflows: bool = True) -> Self:
        """A workflow's tasks are found through it, which spares each of them two indexes."""
        own = Q(workflow=None, owner=user) | Q(workflow=None, submitted_by=user)
        if with_workflows:
            own |= Q(workflow__in=Workflow.objects.of(user).values("pk"))
        return self.filter(own)


class Lane(Row):
    """Queued tasks of one person that the planner cannot tell apart. They wait for one reason."""

    key = models.CharField(max_length=32, unique=True)
    owner = models.ForeignKey(User, models.CASCADE, related_name="+")
    priority = models.CharField(max_length=10, choices=Priority)
    demand = models.JSONField()
    tested_facts = models.JSONField(help_text="What launch rules tested when it was formed.")
    reason_code = models.CharField(max_length=40, blank=True)
    reason = models.TextField(blank=True)
    kin = models.CharField(max_length=32, db_index=True, help_text="Its key, whatever their size.")
    estimate = models.JSONField(null=True, help_text="Of one of its tasks, on its least cores.")
    after_seconds = models.FloatField(default=0, help_text="Of the steps that wait for its tasks.")
    served_at = models.DateTimeField(null=True)
    recent_seconds = models.FloatField(null=True)
    recent_at = models.DateTimeField(null=True)
    packable = models.BooleanField(default=True, help_text="Off once a pilot for it has failed.")

    def __str__(self) -> str:
        return f"{self.demand['package']} for {self.owner}"


class Task(Work):
    """One run that a user asked for. Its state changes only through `transitions`."""

    workflow = models.ForeignKey(
        Workflow, models.PROTECT, null=True, db_index=False, related_name="tasks"
    )
    step = models.ForeignKey(
        "scheduler.Step", models.PROTECT, null=True, db_index=False, related_name="tasks"
    )
    index = models.PositiveIntegerField("number", null=True, help_text="In a step of many.")
    count = models.PositiveIntegerField(null=True)
    origin = models.PositiveIntegerField(null=True, help_text="The number that it fans out from.")
    package = models.CharField(max_length=100)
    definition = models.ForeignKey(Definition, models.PROTECT, db_index=False, related_name="+")
    method = models.CharField(max_length=200, blank=True)
    version = models.CharField(max_length=100, blank=True)
    params = ExactJSONField(default=dict)
    program = models.ForeignKey(
        "scheduler.File", models.PROTECT, null=True, db_index=False, related_name="+"
    )
    program_run = models.TextField(blank=True, help_text="The file to run, if it is a zip.")
    outputs = models.JSONField(default=list)
    min_cores = models.PositiveIntegerField(null=True)
    max_cores = models.PositiveIntegerField(null=True)
    nodes = models.PositiveIntegerField(null=True)
    memory_mb = models.PositiveIntegerField("memory (MB)", null=True)
    gpus = models.PositiveIntegerField("GPUs", default=0)
    wall_time = models.FloatField(null=True)
    resource = models.CharField(max_length=100, blank=True)
    options = models.JSONField(default=dict)
    retries = models.PositiveIntegerField(default=0)
    retry_delay = models.FloatField(default=1)
    preemptible = models.BooleanField(default=False)
    priority = models.CharField(max_length=10, choices=Priority, default=Priority.NORMAL)
    not_before = models.FloatField(null=True)
    deadline = models.FloatField(null=True)
    deadline_state = models.CharField(max_length=10, blank=True, help_text="As last foreseen.")
    after_seconds = models.FloatField(default=0, help_text="Of the steps that wait for it.")
    launch = models.CharField(max_length=10, default="auto")
    tags = models.JSONField(default=list)
    metadata = ExactJSONField(default=dict)
    sizing = models.JSONField(default=dict, help_text="What its inputs say about its size.")

    state = models.CharField(max_length=10, choices=State)
    reason_code = models.CharField(max_length=40, blank=True)
    reason = models.TextField(blank=True)
    results = ExactJSONField(default=dict)
    lane = models.ForeignKey(
        Lane, models.DO_NOTHING, null=True, db_index=False, db_constraint=False
    )
    attempt_count = models.PositiveIntegerField(default=0)
    failures = models.PositiveIntegerField(default=0, help_text="They use its retries.")
    faults = models.PositiveIntegerField(default=0, help_text="Not its own doing.")
    requeues = models.PositiveIntegerField(default=0, help_text="After a failure or a fault.")
    alone = models.BooleanField(default=False, help_text="A pilot's end has cut it off.")
    failed_on = models.JSONField(default=list, help_text="Nodes, each as resource/node.")
    restarts = models.PositiveIntegerField(default=0, help_text="From a checkpoint.")
    checkpoint = models.BigIntegerField(null=True, help_text="The attempt to go on from.")
    approved = models.BooleanField(default=False, help_text="A person has started it.")
    stirred = models.BooleanField(default=False, help_text="It is held, perhaps needlessly.")
    # The moments of the latest try. `ready_at` is empty while it is held or its inputs are fetched.
    waiting_since = models.DateTimeField()
    ready_at = models.DateTimeField(null=True)
    scheduled_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    objects = TaskSet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["state", "lane", "id"], name="queue"),
            # Most tasks have neither, and every index is written at each change of state.
            models.Index("project", "id", condition=Q(project__isnull=False), name="by_project"),
            models.Index("workflow", "id", condition=Q(workflow__isnull=False), name="by_workflow"),
            models.Index("owner", condition=Q(workflow=None), name="by_owner"),
            models.Index("submitted_by", condition=Q(workflow=None), name="by_submitter"),
            models.Index("step", "state", condition=Q(step__isnull=False), name="by_step"),
            models.Index("step", "origin", condition=Q(origin__isnull=False), name="by_origin"),
            models.Index("id", condition=Q(stirred=True), name="stirred_tasks"),
            models.Index("state", condition=Q(deadline__isnull=False), name="with_deadlines"),
        ]
        constraints = [
            models.CheckConstraint(condition=Q(state__in=State.values), name="known_state"),
            models.CheckConstraint(
                condition=Q(lane=None) | Q(state=State.QUEUED), name="only_queued_in_a_lane"
            ),
            models.UniqueConstraint(
                "step", "index", condition=Q(index__isnull=False), name="one_task_for_each_number"
            ),
        ]
        permissions = [
            ("submit_urgent", "Can submit urgent tasks"),
            ("run_own_programs", "Can run own programs"),
        ]

    def __str__(self) -> str:
        return self.name or f"{self.package} {self.pk}"

    @property
    def spec(self) -> Spec:
        return Definition.spec_of(self.definition_id)

    @property
    def variables(self) -> dict[str, Any]:
        """What its placeholders stand for."""
        own = {"name": self.name, "method": self.method}
        return {**own, "index": self.index or 1, "count": self.count or 1, **self.params}

    @property
    def due(self) -> float | None:
        """Its deadline, in seconds since 1970."""
        return None if self.deadline is None else self.created_at.timestamp() + self.deadline

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    @property
    def why(self) -> tuple[str, str]:
        """The reason code and its words. A queued task adds those of its lane to its own."""
        if self.state != State.QUEUED:
            return self.reason_code, self.reason
        code, words = "planning", "Waiting for the next planning pass."
        if self.lane and self.lane.reason:
            code, words = self.lane.reason_code, self.lane.reason
        elif self.ready_at is None:
            code, words = "fetching_inputs", "Waiting for its inputs to be fetched."
        elif self.ready_at > timezone.now():
            code, words = "postponed", f"Postponed until {self.ready_at:%Y-%m-%d %H:%M:%S} UTC."
        return code, f"{self.reason} {words}".strip()
