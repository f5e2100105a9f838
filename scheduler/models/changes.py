"""Whichever door changes the catalog, the change holds from the next pass."""

from typing import Any

from django.db.models.signals import post_delete, post_save, pre_delete
from django.utils import timezone

from scheduler.models.attempts import Attempt, Phase, Stop
from scheduler.models.jobs import Job
from scheduler.models.limits import LaunchRule, PackLimit
from scheduler.models.nodes import Downtime, Node
from scheduler.models.packages import Installation, Package
from scheduler.models.passes import DRIVE, FIT, OF_A_RESOURCE, PLAN, Pass, pass_name, wake
from scheduler.models.resources import Resource
from scheduler.models.shares import FairShare
from scheduler.models.tasks import Lane
from scheduler.problems import Conflict


def _catalog_changed(instance: Any, origin: Any = None, **_: Any) -> None:
    if isinstance(origin, Resource) and instance is not origin:
        return  # once is enough for a cluster's thousands of nodes
    # What waits ahead of time was planned under the old catalog.
    ahead = Attempt.objects.filter(phase=Phase.PLANNED, stop="", ahead_seconds__isnull=False)
    resources = set(ahead.values_list("resource", flat=True))
    ahead.update(stop=Stop.WITHDRAW)
    resources.update(Job.objects.followed().values_list("resource", flat=True))
    Job.objects.followed().filter(sent_at=None, stop_at=None).update(stop_at=timezone.now())
    Job.objects.followed().filter(kept=True).update(closing=True)
    Lane.objects.filter(packable=False).update(packable=True)
    wake(PLAN, FIT, *(pass_name(DRIVE, each) for each in resources))


def _resource_saved(instance: Resource, **_: Any) -> None:
    names = [pass_name(kind, instance.pk) for kind in OF_A_RESOURCE]
    rows = [Pass(name=name, resource=instance) for name in names]
    Pass.objects.bulk_create(rows, ignore_conflicts=True)
    Pass.objects.filter(resource=instance).update(remote=instance.is_remote)
    wake(*names)


def _keep_busy_resource(instance: Resource, **_: Any) -> None:
    if instance.busy:
        raise Conflict(f"Tasks are using {instance}. Disable it and let them end, then delete it.")


for _model in (Package, Installation, PackLimit, LaunchRule, Resource, Node, Downtime, FairShare):
    post_save.connect(_catalog_changed, _model)
    post_delete.connect(_catalog_changed, _model)
post_save.connect(_resource_saved, Resource)
pre_delete.connect(_keep_busy_resource, Resource)
