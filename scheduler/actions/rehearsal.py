"""This site's own history, as a site and jobs for a replay."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from scheduler.actions import catalog, lanes
from scheduler.actions.shares import Shares
from scheduler.actions.snapshot import DISABLED, read_site
from scheduler.models import Attempt, Phase, Task, User
from scheduler.models.tasks import RANK
from scheduler.models.writing import writing
from scheduler.planning.site import Node, Resource, Site
from scheduler.replay.playing import Job, lasting

MOST_ATTEMPTS = 100_000


def history(days: float, change: Any = None) -> tuple[Site, list[Job]]:
    """`change` is a catalog, which holds for the replay alone."""
    with writing():
        catalog.write(change or {})
        site, shares = read_site(), Shares()
        transaction.set_rollback(True)
    ended = Attempt.objects.filter(phase=Phase.CLOSED, record__has_key="seconds")
    recent = ended.filter(created_at__gte=timezone.now() - timedelta(days=days))
    attempts = recent.select_related("task").defer("launch", "task__metadata").order_by("-id")
    users = User.objects.in_bulk()
    jobs = [_job(each, users, site, shares) for each in attempts[:MOST_ATTEMPTS].iterator()]
    return replace(site, resources=tuple(map(_all_ours, site.resources))), jobs


def _job(attempt: Attempt, users: dict[int, User], site: Site, shares: Shares) -> Job:
    """It needs the cores that it had, for as long as it had them."""
    task: Task = attempt.task
    demand = replace(
        lanes.demand_of(task, task.spec, site),
        min_cores=attempt.cores,
        max_cores=attempt.cores,
        queue="",
        template="",
        shunned=(),
    )
    # Only the latest try of a task keeps the moment from which it waited.
    latest = attempt.number == task.attempt_count
    ready = (
        task.ready_at if latest else task.created_at if attempt.number == 1 else None
    ) or attempt.created_at
    estimate = lanes.stored_estimate(attempt.estimate)
    return Job(
        id=attempt.pk,
        arrival=ready.timestamp(),
        person=shares.person(users[task.owner_id], demand.project),
        demand=demand,
        seconds=lasting(attempt.record["seconds"]),
        priority=RANK[task.priority],
        kind=lanes.size_of(estimate),
        estimate=estimate,
    )


def _all_ours(resource: Resource) -> Resource:
    """As if no one else used it, and with no batch system between."""

    def idle(node: Node) -> Node:
        return replace(node, busy_cores=0, down=False, clear_seconds=float("inf"))

    pause = resource.pause if resource.pause == DISABLED else ""
    return replace(resource, nodes=tuple(map(idle, resource.nodes)), batch=None, pause=pause)
