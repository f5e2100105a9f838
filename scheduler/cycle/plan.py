"""Plan: move workflows on, call the pure planner on a snapshot, and store its decisions."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import cache

from django.db.models import Min, OuterRef, Subquery
from django.utils import timezone

from scheduler.actions import lanes
from scheduler.actions.snapshot import read_held, read_person, read_site
from scheduler.actions.workflows.advancing import advance
from scheduler.cycle.launch import create_attempts, create_pilots
from scheduler.cycle.lease import Lease
from scheduler.models import Attempt, Downtime, Lane, Phase, State, Task
from scheduler.models.prepared import selecting
from scheduler.models.rows import update_rows
from scheduler.models.tasks import RANK
from scheduler.planning import planner
from scheduler.planning import site as planning
from scheduler.planning.packing import SCOUT_SECONDS

IDLE_SECONDS = 30.0
TURN_SECONDS = 0.04  # between full passes, so that drive can send what the last one decided
MOST_ADMITTED = 2000
MOST_LANES = 100  # of one person in one pass
MOST_COUNTED = 20_000  # of a lane's tasks, to size its pilots
RECENT = timedelta(seconds=3)  # a lane's tasks count as short only while they keep finishing

_QUEUED = Task.objects.filter(state=State.QUEUED).order_by("id")
_OUTSIDE = _QUEUED.filter(lane=None)
_HEAD = _QUEUED.filter(lane=OuterRef("pk"))[:1]
_WAITING = Lane.objects.annotate(head=Subquery(_HEAD.values("id"))).exclude(head=None)

_admissible = selecting(
    lambda now: _OUTSIDE.filter(ready_at__lte=now).defer("metadata", "tags")[:MOST_ADMITTED]
)
_next_ready = selecting(
    lambda: (
        _OUTSIDE.exclude(ready_at=None).order_by("ready_at").values_list("ready_at", flat=True)[:1]
    )
)
_heads = selecting(lambda: _WAITING.values_list("head", "priority", "owner", "id"))
_with_heads = selecting(
    lambda ids: (
        _WAITING.filter(pk__in=ids)
        .annotate(head_since=Subquery(_HEAD.values("ready_at")))
        .select_related("owner")
    )
)
_behind = selecting(
    lambda lane, task: _QUEUED.filter(lane=lane, id__gt=task).values_list("id", flat=True)[:250]
)


def plan(lease: Lease) -> float:
    with lease.writing():
        more_to_advance = advance()
        lease.forget_wake_ups()
        began, now = time.perf_counter(), timezone.now()
        read = cache(read_site)
        again_in = min(_admit(now, read), TURN_SECONDS if more_to_advance else IDLE_SECONDS)
        rows = _waiting_lanes()
        if not rows:
            return again_in
        site = read()
        stale = [r for r in rows if r.tested_facts != lanes.tested_facts(site, r.demand["package"])]
        if stale:  # launch rules now test other parameters, so these tasks may no longer be alike
            Task.objects.filter(state=State.QUEUED, lane__in=stale).update(lane=None)
            return 0
        longest = _longest_running(now) if any(each.batch for each in site.resources) else {}
        people = {user.pk: read_person(user) for user in {row.owner for row in rows}}
        waiting = [_lane(row, now, longest.get(row.pk, 0), people[row.owner_id]) for row in rows]
        made = planner.plan(site, waiting, read_held(), now.timestamp())
        if not create_attempts(made.decisions, time.perf_counter() - began):
            again_in = 0  # some failed, and left their room unused
        create_pilots(made.pilots)
        again_in = min(again_in, _until_waits_end(made, now))
        changed = [row for row in rows if made.waits.get(row.pk, _why(row)) != _why(row)]
        for row in changed:
            row.reason_code, row.reason = made.waits[row.pk]
        update_rows(changed, ["reason_code", "reason"])
    return TURN_SECONDS if len(made.decisions) == planner.MOST_DECISIONS else again_in


def _until_waits_end(made: planner.Plan, now: datetime) -> float:
    """Some waits end by the clock, and so wake no pass."""
    codes, seconds = {code for code, _ in made.waits.values()}, [IDLE_SECONDS]
    if "waiting_for_pilot" in codes:
        seconds.append(SCOUT_SECONDS / 5)
    if "downtime" in codes:
        ends = Downtime.objects.ahead().values_list("ends_at", flat=True)
        seconds += ((end - now).total_seconds() for end in ends)
    return min(seconds)


def _why(row: Lane) -> tuple[str, str]:
    return row.reason_code, row.reason


def _admit(now: datetime, site: Callable[[], planning.Site]) -> float:
    """Put into lanes the tasks whose time has come. Gives the seconds until the next one's."""
    if tasks := _admissible(now):
        lanes.assign(((task, lanes.demand_of(task, task.spec, site())) for task in tasks), site())
        update_rows(tasks, ["lane"])
    if len(tasks) == MOST_ADMITTED:
        return TURN_SECONDS
    return min([IDLE_SECONDS, *((at - now).total_seconds() for at in _next_ready() if at)])


def _waiting_lanes() -> list[Lane]:
    """Each person's first lanes, with the id and the age of their heads."""
    taken: Counter[int] = Counter()
    first = []
    for _, _, owner, lane in sorted(_heads(), key=lambda row: (-RANK[row[1]], row[0])):
        taken[owner] += 1
        if taken[owner] <= MOST_LANES:
            first.append(lane)
    if not first:
        return []
    if taken.total() > len(first):
        behind = "Waiting behind earlier tasks of the same person."
        _WAITING.filter(reason="").update(reason_code="behind_others", reason=behind)
    return list(_with_heads(first))


def _longest_running(now: datetime) -> dict[int, float]:
    """By lane, in seconds."""
    running = Attempt.objects.filter(phase=Phase.RUNNING).order_by().values_list("lane_id")
    return {lane: (now - at).total_seconds() for lane, at in running.annotate(Min("started_at"))}


def _lane(row: Lane, now: datetime, longest: float, person: planning.Person) -> planning.Lane:
    recent = row.recent_at is not None and now - row.recent_at < RECENT
    return planning.Lane(
        id=row.pk,
        demand=lanes.stored_demand(row),
        person=person,
        tasks=_queue(row.pk, vars(row)["head"]),
        priority=RANK[row.priority],
        waiting_since=vars(row)["head_since"].timestamp(),
        recent_seconds=row.recent_seconds if recent else None,
        # Like tasks can have unlike inputs, and those that run now may prove the last ones wrong.
        usual_seconds=row.recent_seconds and max(row.recent_seconds, 0 if recent else longest),
        count=cache(lambda: _QUEUED.filter(lane=row.pk)[:MOST_COUNTED].count()),
        packable=row.packable,
    )


def _queue(lane: int, head: int) -> Iterator[int]:
    """The lane's tasks, read only as far as the planner goes."""
    batch = [head]
    while batch:
        yield from batch
        batch = _behind(lane, batch[-1])
