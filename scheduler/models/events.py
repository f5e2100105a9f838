from typing import Self

from django.db import models
from django.db.models import Q

from scheduler.models.accounts import User
from scheduler.models.rows import Row
from scheduler.models.tasks import Task, Workflow, visibility


class EventSet(models.QuerySet["Event"]):
    def visible_to(self, user: User) -> Self:
        seen = visibility(user, "task__")
        if not seen:
            return self
        workflows = Q(workflow__in=Workflow.objects.visible_to(user))
        return self.filter(Q(kind__in=["resource", "node"]) | seen | workflows)


class Event(Row):
    """One change to work or a resource. Made inside `writing`, so ids follow commit order."""

    kind = models.CharField(max_length=20)
    # Checking each of these rows would add a third to the time of a large cancel.
    task = models.ForeignKey(
        Task, models.CASCADE, null=True, db_constraint=False, related_name="events"
    )
    workflow = models.ForeignKey(
        Workflow, models.CASCADE, null=True, db_index=False, related_name="events"
    )
    resource = models.CharField(max_length=100, blank=True)
    node = models.CharField(max_length=100, blank=True)
    state = models.CharField(max_length=20)
    at = models.DateTimeField()

    objects = EventSet.as_manager()

    def __str__(self) -> str:
        return f"{self.kind} {self.task_id or self.workflow_id or self.resource}: {self.state}"
