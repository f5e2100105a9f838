"""Reads the catalog from the database into the planner's dataclasses."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from math import inf

from django.utils import timezone

from providers.batch.provider import Batch
from providers.registry import kinds
from scheduler import models
from scheduler.actions.causes import plain_problem
from scheduler.actions.inspect import is_removed
from scheduler.models.prepared import selecting
from scheduler.planning import site
from scheduler.planning.limits import fact

DISABLED = "an admin has disabled it"
_SPREADING = ("srun", "aprun", "ibrun", "jsrun")
_INSTALLED = ("resource", "id", "package__name", "version", "nodes", "launcher")
_OF_PACKAGES = ("package__seats", "package__fit__at")

_resources = selecting(lambda: models.Resource.objects.order_by("id"))
_nodes = selecting(lambda resources: models.Node.objects.filter(resource__in=resources))
_downtimes = selecting(lambda now: models.Downtime.objects.ahead(now).order_by("starts_at"))
_installations = selecting(
    lambda: models.Installation.objects.values_list(*_INSTALLED, *_OF_PACKAGES)
)
_limits = selecting(lambda: models.PackLimit.objects.order_by("id"))
_rules = selecting(lambda: models.LaunchRule.objects.select_related("resource"))


def read_site() -> site.Site:
    nodes: dict[int, list[site.Node]] = defaultdict(list)
    stored = {row.pk: row for row in _resources()}
    downtimes = _downtimes(timezone.now())
    for node in _nodes(stored):
        node.resource = stored[node.resource_id]
        if not is_removed(node):
            nodes[node.resource_id].append(read_node(node, downtimes))
    installed: dict[int, list[site.Installation]] = defaultdict(list)
    rows = _installations()
    for at, id_, package, version, on, launcher, *_ in sorted(
        rows, key=lambda r: version_order(r[3]), reverse=True
    ):
        installed[at].append(
            site.Installation(id_, package.lower(), version, frozenset(on), spreads(launcher))
        )
    resources = {
        row.pk: _resource(row, nodes[row.pk], installed[row.pk]) for row in stored.values()
    }
    limits: dict[str, tuple[site.Limit, ...]] = defaultdict(tuple)
    for row in _limits():
        name, software = row.package.lower(), _tags(row.software)
        limits[name] += (site.Limit(name, software, row.max_cores, row.max_nodes, f"the {row}"),)
    rules = tuple(_rule(row) for row in _rules())
    seats = {row[2].lower(): row[6] for row in rows if row[6] is not None}
    fitted = {row[2].lower(): str(row[7]) for row in rows if row[7]}
    return site.Site(tuple(resources.values()), dict(limits), rules, seats, fitted)


def spreads(launcher: Sequence[str]) -> bool:
    """Whether a launcher has the batch system start the ranks, even on one node."""
    return any(os.path.basename(word) in _SPREADING for word in launcher)


def read_node(row: models.Node, downtimes: Sequence[models.Downtime] = ()) -> site.Node:
    """The downtimes must be in the order of their starts."""
    node = site.Node(
        name=row.name,
        cores=row.cores,
        memory_mb=row.memory_mb or row.resource.memory_mb,
        gpus=row.gpus,
        software=_tags(row.software),
        available=row.enabled,
        down=row.state == "down",
        busy_cores=row.cores if row.state == "unknown" else row.busy_cores,
        sockets=row.sockets,
        queues=frozenset(row.queues),
    )
    for window in downtimes:
        if window.resource_id == row.resource_id and (not window.nodes or row.name in window.nodes):
            span = f"{window.starts_at:%Y-%m-%d %H:%M} to {window.ends_at:%Y-%m-%d %H:%M} UTC"
            words = f"the downtime of {row.resource}, {span}{window.reason and ': '}{window.reason}"
            clear = max((window.starts_at - timezone.now()).total_seconds(), 0)
            return replace(node, clear_seconds=clear, downtime=words)
    return node


def _tags(software: str) -> frozenset[str]:
    return frozenset(software.split())


def version_order(version: str) -> list[tuple[int, str]]:
    """6.10 is newer than 6.9."""
    return [(int(n or -1), word) for n, word in re.findall(r"(\d+)|([^\d.]+)", version)]


def _resource(
    row: models.Resource, nodes: list[site.Node], installations: list[site.Installation]
) -> site.Resource:
    inspected = row.inspected_at is not None
    pause = plain_problem(row) or ("" if inspected else "it has not been inspected yet")
    groups, trusted_groups = read_access(row)
    return site.Resource(
        id=row.pk,
        name=row.name,
        nodes=tuple(nodes),
        installations=tuple(installations),
        provider=row.provider,
        groups=groups,
        trusted_groups=trusted_groups,
        pause=pause if row.enabled else DISABLED,
        inspected=inspected,
        remote=row.is_remote,
        batch=_batch(row) if row.has_queue else None,
        price=row.price,
        delays=site.Delays(**row.delays),
    )


def read_access(row: models.Resource) -> tuple[frozenset[str] | None, frozenset[str] | None]:
    """The groups that it is kept for: by an admin's wish, and for lack of a protection."""
    short = row.inspected_at and row.missing_protections
    return frozenset(row.groups) or None, frozenset(row.trusted_groups) if short else None


def _batch(row: models.Resource) -> site.Batch:
    jobs, now = list(row.jobs.followed().defer("script", "request")), timezone.now()
    kind, settings = kinds()[row.provider], row.batch_settings
    long_ago = now - timedelta(seconds=settings.packing.short_seconds)
    in_pilots = models.Attempt.objects.active().filter(job__in=[j.pk for j in jobs if j.pilot])
    lasting = set(in_pilots.filter(started_at__lt=long_ago).values_list("job", flat=True))
    return site.Batch(
        settings=settings,
        queues=row.queues,
        default_queue=row.default_queue,
        spans_nodes=issubclass(kind, Batch) and kind.dialect_type.spans_nodes,
        trusted_groups=frozenset(row.trusted_groups),
        other_nodes=tuple(row.other_nodes),
        waiting=sum(not (job.running_since or job.cancelled_at) for job in jobs),
        put_off=row.put_off,
        pilots=tuple(_pilot(job, now, job.pk in lasting) for job in jobs if job.pilot),
    )


def _pilot(job: models.Job, now: datetime, lasting: bool) -> site.Pilot:
    age = (now - (job.running_since or now)).total_seconds()
    return site.Pilot(
        name=job.name,
        pool="" if job.closing or job.stop_at else job.pool,
        lane=job.lane_id or 0,
        node=job.size["node"],
        cores=job.size["cores"],
        memory_mb=job.size["memory_mb"],
        running=job.running_since is not None and job.missing_since is None,
        wall_time=job.wall_time,
        seconds_left=(job.wall_time or inf) - age,
        lasting=lasting or job.kept,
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
