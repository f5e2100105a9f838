from typing import Self

from django.db import models
from django.db.models import Q

from scheduler.models.accounts import User
from scheduler.models.rows import Row
from scheduler.models.tasks import Task, visibility


class EventSet(models.QuerySet["Event"]):
    def visible_to(self, user: User) -> Self:
        seen = visibility(user, "task__")
        return self.filter(Q(kind="resource") | seen) if seen else self


class Event(Row):
    """One change to a task or a resource. Made inside `writing`, so ids follow commit order."""

    kind = models.CharField(max_length=20)
    task = models.ForeignKey(Task, models.CASCADE, null=True, related_name="events")
    resource = models.CharField(max_length=100, blank=True)
    state = models.CharField(max_length=20)
    at = models.DateTimeField()

    objects = EventSet.as_manager()

    def __str__(self) -> str:
        return f"{self.kind} {self.task_id or self.resource}: {self.state}"
