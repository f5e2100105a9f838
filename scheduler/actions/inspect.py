"""Asks a resource what it has: its nodes, their load, and the protections that it really gives."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from django.utils import timezone

from jobferry.folders import natural
from providers.batch.provider import Batch
from providers.found import FoundNode, Inspection
from providers.interface import ProviderError
from providers.registry import kinds
from scheduler.models import Node, Resource
from scheduler.models.nodes import DESCRIBED
from scheduler.models.passes import PLAN, wake
from scheduler.models.rows import insert_rows, update_rows
from scheduler.models.writing import writing
from scheduler.planning.limits import software_tags

NOT_LISTED = "not listed"
_OBSERVED = ("queues", "state", "raw_state", "busy_cores")


def record(
    resource: Resource, inspection: Inspection, ours: Mapping[str, int] | None = None
) -> None:
    """Call it inside `writing`. `ours` has the cores that our own jobs hold, by node."""
    stored = Resource.objects.filter(pk=resource.pk)
    lacking = stored.values_list("nodes_lack", flat=True).first()
    if lacking is None:
        return
    nodes = list(Node.objects.filter(resource=resource))
    if resource.has_queue:
        others = _record_cluster(resource, nodes, inspection.nodes, Counter(ours))
    else:
        others = _record_machine(resource, nodes, inspection.nodes[0])
    fields = {
        "protections": [each for each in inspection.protections if each not in lacking],
        "inspected_at": timezone.now(),
        "memory_mb": max((node.memory_mb for node in inspection.nodes), default=0),
        "queues": dict(inspection.queues),
        "default_queue": inspection.default_queue,
        "flavour": inspection.flavour,
        "other_nodes": others,
    }
    stored.update(**fields)
    vars(resource).update(fields)
    wake(PLAN)


def _record_machine(resource: Resource, nodes: list[Node], found: FoundNode) -> list[str]:
    """Nodes that a person gave are parts of the machine, and stay as they are."""
    if not nodes:
        insert_rows([_new(resource, found, 0)])
    elif nodes[0].discovered:  # under any name, it is the node that running tasks hold
        _renew([(nodes[0], _values(found, 0))])
    return []


def _record_cluster(
    resource: Resource, nodes: list[Node], listed: Sequence[FoundNode], ours: Counter[str]
) -> list[str]:
    """Gives the cluster's other nodes, where a person has named those that we may use."""
    found = {node.name: node for node in listed}
    given = bool(nodes) and not any(node.discovered for node in nodes)
    absent = {"state": "unknown" if given else "down", "raw_state": NOT_LISTED, "busy_cores": 0}
    _renew(
        [(n, _values(found[n.name], ours[n.name]) if n.name in found else absent) for n in nodes]
    )
    known = {node.name for node in nodes}
    new = [node for name, node in found.items() if name not in known]
    if given:
        return [node.name for node in new] if len(new) < len(found) else []
    insert_rows(
        _new(resource, node, ours[node.name])
        for node in sorted(new, key=lambda node: natural(node.name))
    )
    return []


def is_removed(node: Node) -> bool:
    """Whether its cluster no longer knows it, and would refuse a job that names it."""
    if not (node.discovered and node.raw_state == NOT_LISTED):
        return False
    kind = kinds().get(node.resource.provider)
    return kind is not None and issubclass(kind, Batch) and kind.dialect_type.knows_all_nodes


def _values(found: FoundNode, ours: int) -> dict[str, Any]:
    values = vars(found) | {
        "cores": max(found.cores, 1),
        "sockets": max(found.sockets, 1),
        "software": " ".join(software_tags(found.software))[:2000],
        "rack": found.rack[:100],
        "queues": list(found.queues),
        "raw_state": found.raw_state[:300],
        "busy_cores": min(max(found.used_cores - ours, 0), found.cores),
    }
    return {name: values[name] for name in (*DESCRIBED, *_OBSERVED)}


def _new(resource: Resource, found: FoundNode, ours: int) -> Node:
    return Node(resource=resource, name=found.name, discovered=True, **_values(found, ours))


def _renew(news: Sequence[tuple[Node, Mapping[str, Any]]]) -> None:
    changed = []
    for node, values in news:
        own = {k: v for k, v in values.items() if node.discovered or k in _OBSERVED}
        if any(getattr(node, name) != value for name, value in own.items()):
            vars(node).update(own)
            changed.append(node)
    update_rows(changed, [*DESCRIBED, *_OBSERVED])


def inspect_new() -> None:
    """Inspect new resources at once, so that the next request can count on their nodes."""
    # One that has a problem would keep every change of the catalog waiting.
    for resource in Resource.objects.filter(inspected_at=None):
        if resource.driven_here and not (resource.is_remote and resource.problem):
            with suppress(ProviderError):  # its drive pass tries again, and says why
                inspection = resource.connect().inspect()
                with writing():
                    record(resource, inspection)
