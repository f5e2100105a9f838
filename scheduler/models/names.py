from django.db import models

from scheduler.models.accounts import User
from scheduler.models.tasks import Task, Workflow


class Name(models.Model):
    """What a person has submitted under a name, so that a client can attach to it again."""

    owner = models.ForeignKey(User, models.CASCADE, db_index=False, related_name="+")
    name = models.CharField(max_length=200)
    fingerprint = models.CharField(max_length=64)
    task = models.ForeignKey(Task, models.CASCADE, null=True, related_name="+")
    workflow = models.ForeignKey(Workflow, models.CASCADE, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint("owner", "name", name="one_work_for_each_name")]

    def __str__(self) -> str:
        return self.name
