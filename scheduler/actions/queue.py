"""Reads what waits and what runs into the planner's dataclasses."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from django.db.models import Count, Min, OuterRef, Subquery

from scheduler.actions import estimates, lanes
from scheduler.actions.settle import MOST_FAULTS
from scheduler.actions.shares import Shares
from scheduler.models import Allocation, Attempt, Lane, Phase, Priority, State, Task
from scheduler.models.attempts import ACTIVE, ENDING
from scheduler.models.prepared import selecting
from scheduler.models.tasks import RANK
from scheduler.planning import site as planning
from scheduler.planning.estimate import Estimate
from scheduler.planning.load import Held
from scheduler.planning.placement import Share

MOST_LANES = 100  # of one person in one pass
MOST_COUNTED = 20_000  # of a lane's tasks, to size its pilots
LAST = 2**62  # for the id of a task that is not stored
MOST_COMING = 20
RECENT = timedelta(seconds=3)  # a lane's tasks count as short only while they keep finishing

QUEUED = Task.objects.filter(state=State.QUEUED).order_by("id")
_HEAD = QUEUED.filter(lane=OuterRef("pk"))[:1]
WAITING = Lane.objects.annotate(head=Subquery(_HEAD.values("id"))).exclude(head=None)

_heads = selecting(lambda: WAITING.values_list("head", "priority", "owner", "id"))
_lanes = selecting(lambda ids: Lane.objects.filter(pk__in=ids).select_related("owner"))
_OF_A_HEAD = ("lane", "ready_at", "workflow", "method", "params", "sizing", "owner", "wall_time")
_tasks = selecting(lambda ids: Task.objects.filter(pk__in=ids).only(*_OF_A_HEAD))
_behind = selecting(
    lambda lane, task: QUEUED.filter(lane=lane, id__gt=task).values_list("id", flat=True)[:250]
)
_count = selecting(
    lambda lane: (
        Task.objects.filter(pk__in=QUEUED.filter(lane=lane).values("pk")[:MOST_COUNTED])
        .values("state")
        .annotate(size=Count("*"))
        .values_list("size", flat=True)
    )
)

_coming = selecting(
    lambda: (
        QUEUED.filter(lane=None, priority=Priority.URGENT)
        .exclude(ready_at=None)
        .select_related("owner")
        .order_by("ready_at")[:MOST_COMING]
    )
)

_WHOSE = (
    "resource__name",
    "job__pool",
    "job__name",
    "task__owner",
    "task__project",
    "task__package",
)
_OF_ONE = (
    "task",
    "started_at",
    "estimate",
    "stop",
    "task__wall_time",
    "task__priority",
    "task__preemptible",
    "task__faults",
)
_SHARE = ("node", "held_cores", "memory_mb", "gpus")
_ACTIVE = Allocation.objects.filter(attempt__phase__in=ACTIVE).order_by()
_holding = selecting(
    lambda: _ACTIVE.filter(attempt__ahead_seconds=None).values_list(
        *(f"attempt__{name}" for name in (*_WHOSE, *_OF_ONE)), *_SHARE
    )
)
_ahead = selecting(
    lambda: (
        _ACTIVE.exclude(attempt__ahead_seconds=None)
        .values_list(*(f"attempt__{name}" for name in (*_WHOSE, "ahead_seconds")), *_SHARE)
        .annotate(count=Count("*"))
    )
)


def waiting_lanes() -> tuple[list[tuple[Lane, Task]], bool]:
    """Each person's first lanes with their heads, and whether there are more."""
    taken: Counter[int] = Counter()
    heads = {}
    for head, _, owner, lane in sorted(_heads(), key=lambda row: (-RANK[row[1]], row[0])):
        taken[owner] += 1
        if taken[owner] <= MOST_LANES:
            heads[lane] = head
    if not heads:
        return [], False
    tasks = {task.pk: task for task in _tasks(heads.values())}
    return [(row, tasks[heads[row.pk]]) for row in _lanes(heads)], taken.total() > len(heads)


def read_lanes(
    rows: Sequence[tuple[Lane, Task]], site: planning.Site, shares: Shares, now: datetime
) -> list[planning.Lane]:
    longest = longest_running(now) if any(each.batch for each in site.resources) else {}
    return [_lane(row, head, site, shares, now, longest.get(row.pk, 0)) for row, head in rows]


def coming_urgent(site: planning.Site) -> list[tuple[Task, planning.Demand]]:
    """Urgent tasks that wait for their earliest start, the nearest first."""
    return [(task, lanes.demand_of(task, task.spec, site)) for task in _coming()]


def longest_running(now: datetime) -> dict[int, float]:
    """By lane, in seconds."""
    running = Attempt.objects.filter(phase=Phase.RUNNING).order_by().values_list("lane_id")
    return {lane: (now - at).total_seconds() for lane, at in running.annotate(Min("started_at"))}


def lane_of(
    task: Task,
    demand: planning.Demand,
    estimate: Estimate | None,
    site: planning.Site,
    shares: Shares,
) -> planning.Lane:
    """For tasks like this one, whether or not they are queued."""
    return planning.Lane(
        id=0,
        demand=demand,
        person=shares.person(task.owner, demand.project),
        tasks=[task.pk or LAST],
        priority=RANK[task.priority],
        urgent=task.priority == Priority.URGENT,
        estimate=estimate,
        usual_seconds=estimate.high if estimate else None,
        timing=estimates.timing(site, task, demand.package),
        input_mb=task.sizing.get("features", {}).get("input_bytes", 0) / 2**20,
        workflow=task.workflow_id or 0,
        after_seconds=task.after_seconds,
    )


def _lane(
    row: Lane, head: Task, site: planning.Site, shares: Shares, now: datetime, longest: float
) -> planning.Lane:
    head.owner, head.priority, head.after_seconds = row.owner, row.priority, row.after_seconds
    lane = lane_of(
        head, lanes.stored_demand(row), lanes.stored_estimate(row.estimate), site, shares
    )
    recent = row.recent_at is not None and now - row.recent_at < RECENT
    served = [at.timestamp() for at in (row.served_at, row.recent_at if recent else None) if at]
    return replace(
        lane,
        id=row.pk,
        tasks=_Tasks(row.pk, head.pk),
        waiting_since=(head.ready_at or now).timestamp(),
        served_at=max(served, default=-math.inf),
        recent_seconds=row.recent_seconds if recent else None,
        usual_seconds=usual_seconds(row, 0 if recent else longest),
        count=cache(lambda: sum(_count(row.pk))),
        packable=row.packable,
    )


def usual_seconds(row: Lane, longest: float) -> float | None:
    """Like tasks can have unlike inputs, and those that run now may prove the last ones wrong."""
    estimate = lanes.stored_estimate(row.estimate)
    usual = row.recent_seconds or (estimate.high if estimate else None)
    return usual and max(usual, longest)


@dataclass(frozen=True)
class _Tasks:
    """A lane's, read only as far as the planner goes."""

    lane: int
    head: int

    def __iter__(self) -> Iterator[int]:
        batch = [self.head]
        while batch:
            yield from batch
            batch = _behind(self.lane, batch[-1])


def read_held(shares: Shares, now: datetime) -> list[Held]:
    """What runs in a pilot is held of that pilot, and the pilot of its node."""

    def held(whose: Sequence[Any], own: Sequence[Share], **more: Any) -> Held:
        resource, pool, job, owner, project, package = whose
        key, team = planning.pilot_key(job) if pool else resource, shares.team_of(owner, project)
        return Held(key, tuple(own), owner, team=team, package=package.lower(), **more)

    found = [
        held(row[:6], [Share(*row[7:-1])], ahead_seconds=row[6], count=row[-1]) for row in _ahead()
    ]
    attempts: dict[int, list[Any]] = defaultdict(list)
    for row in _holding():
        attempts[row[6]].append(row)
    for rows in attempts.values():
        task, started_at, estimate, stop, wall_time, priority, preemptible, faults = rows[0][6:-4]
        one = held(
            rows[0][:6],
            [Share(*row[-4:]) for row in rows],
            task=task,
            began=(started_at or now).timestamp(),
            estimate=lanes.stored_estimate(estimate),
            wall_time=wall_time,
            priority=RANK[priority],
            preemptible=preemptible and faults < MOST_FAULTS,  # one more would fail it
            leaving=stop in ENDING,
        )
        found.append(one)
    return found
