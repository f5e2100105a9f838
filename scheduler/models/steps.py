"""The steps of a workflow, and which must come before which."""

from collections.abc import Collection, Mapping

from django.db import models
from django.db.models import F, Q

from scheduler.models.fields import ExactJSONField
from scheduler.models.packages import Definition
from scheduler.models.passes import PLAN, wake
from scheduler.models.prepared import selecting, updating
from scheduler.models.rows import Row
from scheduler.models.tasks import State, Task, Workflow

# The reason codes of a task that is `defined`.
WAITING, HELD_BACK, MANUAL = "dependency", "dependency_failed", "manual_start"
MOST_NUMBERS = 10_000  # in one query
LACKING = Q(size=None) | Q(made__lt=F("size"))  # steps that have tasks yet to make


class Standing(models.TextChoices):
    OPEN = "open"
    COMPLETED = "completed"
    STUCK = "stuck"  # nothing more will run, and not all has completed


class Step(Row):
    """One task of a workflow, or many that are made from one request."""

    workflow = models.ForeignKey(Workflow, models.PROTECT, db_index=False, related_name="steps")
    name = models.CharField(max_length=200)
    request = ExactJSONField(default=dict, help_text="Its task, as it was submitted.")
    definition = models.ForeignKey(Definition, models.PROTECT, db_index=False, related_name="+")
    version = models.CharField(max_length=100, blank=True)
    final = models.BooleanField(default=False)
    after_failures = models.BooleanField(default=False)
    waits = models.BooleanField(default=False, help_text="It comes after other steps.")
    refers = models.BooleanField(default=False, help_text="It takes their files or results.")
    gathers = models.BooleanField(default=False, help_text="It takes those of many tasks.")
    after_seconds = models.FloatField(default=0, help_text="The longest path that follows it.")

    numbered = models.BooleanField(default=False)
    axes = ExactJSONField(default=list, help_text="What it varies, until its tasks are made.")
    swept = models.JSONField(default=list, help_text="The parameters that differ by task.")
    source = models.ForeignKey(
        "self", models.PROTECT, null=True, db_index=False, related_name="+", help_text="Of `each`."
    )
    paired = models.BooleanField(default=False, help_text="Each task waits only for its origin.")
    fanned_at = models.DateTimeField(null=True, help_text="When it took its files or frames.")
    size = models.PositiveIntegerField(null=True, help_text="Empty until it has fanned out.")
    made = models.PositiveIntegerField(default=0)
    due = models.BooleanField(default=False, help_text="It has tasks to make.")
    problem = models.TextField(blank=True, help_text="Why it cannot make them.")
    cancelled = models.BooleanField(default=False, help_text="Holds for those it has not made.")

    stirred = models.BooleanField(default=False, help_text="What follows may be out of date.")
    gate_code = models.CharField(max_length=40, blank=True, help_text="Empty: its turn has come.")
    gate_reason = models.TextField(blank=True)
    standing = models.CharField(max_length=10, choices=Standing, default=Standing.OPEN)
    verdict = models.TextField(blank=True, help_text="What it tells those that it holds back.")
    counts = models.JSONField(default=dict, help_text="Of many tasks by state, once at rest.")
    again = models.BooleanField(default=False, help_text="A final step that others have outrun.")

    class Meta:
        indexes = [
            models.Index("id", condition=Q(stirred=True), name="stirred_steps"),
            models.Index("id", condition=Q(due=True), name="due_steps"),
            models.Index("source", condition=Q(source__isnull=False), name="steps_by_source"),
        ]
        constraints = [models.UniqueConstraint("workflow", "name", name="one_step_for_each_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def unmade(self) -> int:
        return (self.size or 0) - self.made


class Link(Row):
    step = models.ForeignKey(Step, models.CASCADE, related_name="links")
    after = models.ForeignKey(Step, models.CASCADE, related_name="+")
    whole = models.BooleanField(default=True, help_text="Off once only pairs of tasks wait.")

    def __str__(self) -> str:
        return f"{self.step_id} after {self.after_id}"


_stir = updating(lambda ids: (Step.objects.filter(pk__in=ids), {"stirred": True}))
_paired = selecting(
    lambda ids: Step.objects.filter(source__in=ids, paired=True).values_list("id", "source")
)
stir_followers = updating(
    lambda ids: (
        Step.objects.filter(pk__in=Link.objects.filter(after__in=ids).values("step")),
        {"stirred": True},
    )
)


def stir(numbers: Mapping[int, Collection[int] | None]) -> None:
    """These tasks, by step, have ended or wait for a person. None stands for any of a step's."""
    if not numbers:
        return
    _stir(numbers)
    if sources := [step for step, own in numbers.items() if own is None or own]:
        for step, source in _paired(sources):
            own = numbers[source]
            some = {} if own is None or len(own) > MOST_NUMBERS else {"origin__in": own}
            Task.objects.filter(step=step, state=State.DEFINED, **some).update(stirred=True)
            _stir([step])
    wake(PLAN)
