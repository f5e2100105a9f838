"""Whichever door changes the catalog, the change holds from the next pass."""

from typing import Any

from django.db.models.signals import post_delete, post_save, pre_delete

from scheduler.models.attempts import Attempt, Phase, Stop
from scheduler.models.limits import LaunchRule, PackLimit
from scheduler.models.packages import Installation, Package
from scheduler.models.passes import DRIVE, PLAN, TRANSFER, Pass, pass_name, wake
from scheduler.models.resources import Node, Resource
from scheduler.problems import Conflict


def _catalog_changed(instance: Any, **_: Any) -> None:
    # What waits ahead of time was planned under the old catalog.
    ahead = Attempt.objects.filter(phase=Phase.PLANNED, stop="", ahead_seconds__isnull=False)
    resources = set(ahead.values_list("resource", flat=True))
    ahead.update(stop=Stop.WITHDRAW)
    wake(PLAN, *(pass_name(DRIVE, each) for each in resources))


def _resource_saved(instance: Resource, **_: Any) -> None:
    names = [pass_name(kind, instance.pk) for kind in (DRIVE, TRANSFER)]
    rows = [Pass(name=name, resource=instance) for name in names]
    Pass.objects.bulk_create(rows, ignore_conflicts=True)
    wake(*names)


def _keep_busy_resource(instance: Resource, **_: Any) -> None:
    if instance.busy:
        raise Conflict(f"Tasks are using {instance}. Disable it and let them end, then delete it.")


for _model in (Package, Installation, PackLimit, LaunchRule, Resource, Node):
    post_save.connect(_catalog_changed, _model)
    post_delete.connect(_catalog_changed, _model)
post_save.connect(_resource_saved, Resource)
pre_delete.connect(_keep_busy_resource, Resource)
