"""Reads the catalog and the load from the database into the planner's dataclasses."""

import re
from collections import defaultdict

from django.db.models import Count

from scheduler import models
from scheduler.models.attempts import ACTIVE
from scheduler.planning import site
from scheduler.planning.limits import fact
from scheduler.planning.placement import Share
from scheduler.planning.planner import Held


def read_site() -> site.Site:
    nodes: dict[int, list[site.Node]] = defaultdict(list)
    stored = models.Resource.objects.order_by("id").in_bulk()
    for node in models.Node.objects.filter(resource__in=stored):
        node.resource = stored[node.resource_id]
        nodes[node.resource_id].append(read_node(node))
    installed: dict[int, list[site.Installation]] = defaultdict(list)
    columns = ("resource", "id", "package__name", "version", "nodes")
    rows = models.Installation.objects.values_list(*columns)
    for at, id_, package, version, on in sorted(rows, key=lambda r: _order(r[3]), reverse=True):
        installed[at].append(site.Installation(id_, package.lower(), version, frozenset(on)))
    resources = {
        row.pk: _resource(row, nodes[row.pk], installed[row.pk]) for row in stored.values()
    }
    limits: dict[str, tuple[site.Limit, ...]] = defaultdict(tuple)
    for row in models.PackLimit.objects.order_by("id"):
        name, software = row.package.lower(), _tags(row.software)
        limits[name] += (site.Limit(name, software, row.max_cores, row.max_nodes, f"the {row}"),)
    rules = tuple(_rule(row) for row in models.LaunchRule.objects.select_related("resource"))
    return site.Site(tuple(resources.values()), dict(limits), rules)


def read_node(row: models.Node) -> site.Node:
    memory_mb = row.memory_mb or row.resource.memory_mb
    return site.Node(row.name, row.cores, memory_mb, row.gpus, _tags(row.software), row.enabled)


def _tags(software: str) -> frozenset[str]:
    return frozenset(software.split())


def _order(version: str) -> list[tuple[int, str]]:
    """6.10 is newer than 6.9."""
    return [(int(n or -1), word) for n, word in re.findall(r"(\d+)|([^\d.]+)", version)]


def _resource(
    row: models.Resource, nodes: list[site.Node], installations: list[site.Installation]
) -> site.Resource:
    inspected = row.inspected_at is not None
    pause = row.problem or ("" if inspected else "it has not been inspected yet")
    short = inspected and row.missing_protections
    return site.Resource(
        id=row.pk,
        name=row.name,
        nodes=tuple(nodes),
        installations=tuple(installations),
        provider=row.provider,
        groups=frozenset(row.groups) or None,
        trusted_groups=frozenset(row.trusted_groups) if short else None,
        pause=pause if row.enabled else "an admin has disabled it",
        inspected=inspected,
    )


def _rule(row: models.LaunchRule) -> site.Rule:
    return site.Rule(
        name=row.name,
        package=row.package.lower(),
        methods=frozenset(method.lower() for method in row.methods),
        fact=fact(row.parameter, row.value) if row.parameter else "",
        resource=row.resource.name if row.resource else "",
        provider=row.provider.lower(),
        software=_tags(row.software),
        ban=row.ban,
        cores=row.cores,
        all_free_cores=row.all_free_cores,
        min_cores=row.min_cores,
        seconds=row.estimate if row.seconds else None,
    )


def read_person(user: models.User) -> site.Person:
    groups = frozenset() if user.is_superuser else frozenset(g.name for g in user.groups.all())
    return site.Person(user.pk, user.is_superuser, groups)


def read_held() -> list[Held]:
    columns = ("attempt__resource__name", "attempt__task__owner", "attempt__ahead_seconds")
    rows = (
        models.Allocation.objects.filter(attempt__phase__in=ACTIVE)
        .values_list(*columns, "node", "held_cores", "memory_mb", "gpus")
        .annotate(count=Count("*"))
        .order_by()
    )
    return [
        Held(resource, Share(node, cores, memory_mb, gpus), owner, count, ahead_seconds)
        for resource, owner, ahead_seconds, node, cores, memory_mb, gpus, count in rows
    ]
