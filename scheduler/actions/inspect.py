"""Asks a resource what it has: its nodes and the protections that it really gives."""

from contextlib import suppress
from dataclasses import asdict

from django.conf import settings
from django.utils import timezone

from providers.interface import Inspection, ProviderError
from scheduler.models import Node, Resource
from scheduler.models.passes import PLAN, wake
from scheduler.models.writing import on_postgresql, writing
from scheduler.planning.limits import software_tags


def record(resource: Resource, inspection: Inspection) -> None:
    """Call it inside `writing`. Nodes that a person gave or edited stay as they are."""
    resource.protections, resource.inspected_at = list(inspection.protections), timezone.now()
    fields = {"protections": resource.protections, "inspected_at": resource.inspected_at}
    resource.memory_mb = max((node.memory_mb for node in inspection.nodes), default=0)
    if not Resource.objects.filter(pk=resource.pk).update(**fields, memory_mb=resource.memory_mb):
        return
    wake(PLAN)
    nodes = list(Node.objects.filter(resource=resource))
    if not all(node.discovered for node in nodes):
        return
    # A machine that changes its name is still the node that running tasks hold.
    for index, found in enumerate(inspection.nodes):
        size = asdict(found) | {"software": " ".join(software_tags(found.software))}
        if index >= len(nodes):
            Node.objects.create(resource=resource, discovered=True, **size)
        else:
            del size["name"]
            Node.objects.filter(pk=nodes[index].pk).update(**size)


def inspect_new() -> None:
    """Inspect new resources at once, so that the next request can count on their nodes."""
    for resource in Resource.objects.filter(inspected_at=None):
        if not on_postgresql() or resource.host in ("", settings.HOST_NAME):
            with suppress(ProviderError):  # its drive pass tries again, and says why
                inspection = resource.connect().inspect()
                with writing():
                    record(resource, inspection)
