"""A resource's nodes by rack, and who uses their cores."""

from collections import Counter, defaultdict
from typing import Any

from django.db.models import Q, Sum

from scheduler.actions.snapshot import read_node
from scheduler.models import Allocation, Job, JobState, Phase, Resource

_AS_STORED = ("id", "name", "state", "raw_state", "enabled", "queues", "memory_mb", "gpus")
_SUMMED = ("cores", "busy_cores", "our_cores", "free_cores")


def our_cores() -> Counter[tuple[int, str]]:
    """By the resource's id and the node's name. A pilot holds its cores even while it is idle."""
    holding = Q(attempt__phase=Phase.RUNNING) | Q(
        attempt__phase=Phase.PLANNED, attempt__ahead_seconds=None
    )
    shares = Allocation.objects.filter(holding, attempt__job=None).order_by()
    sums = shares.values_list("attempt__resource", "node").annotate(Sum("held_cores"))
    held = Counter({(resource, node): cores for resource, node, cores in sums})
    running = Job.objects.followed().filter(state=JobState.RUNNING)
    for resource, nodes, cores in running.values_list("resource", "nodes", "cores"):
        held.update({(resource, node): -(-cores // len(nodes)) for node in nodes})
    return held


def racks_of(resource: Resource) -> list[dict[str, Any]]:
    """In the order of their first nodes. Nodes in no rack share the one named ""."""
    held, downtimes = our_cores(), list(resource.downtimes.ahead().order_by("starts_at"))
    racks: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for row in resource.nodes.all():
        node, ours = read_node(row, downtimes), held[resource.pk, row.name]
        usable = node.in_service and node.clear_seconds > 0
        racks[row.rack].append(
            {name: getattr(row, name) for name in _AS_STORED}
            | {"cores": row.cores, "busy_cores": row.busy_cores, "our_cores": ours}
            | {"free_cores": max(node.cores - node.busy_cores - ours, 0) if usable else 0}
            | {"in_downtime": node.clear_seconds == 0}
        )
    return [
        {"name": name, **{k: sum(node[k] for node in nodes) for k in _SUMMED}, "nodes": nodes}
        for name, nodes in racks.items()
    ]
