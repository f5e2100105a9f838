"""Plan: read a snapshot, call the pure planner, and store its decisions as attempts."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import cache

from django.db.models import Min, OuterRef, Subquery
from django.utils import timezone

from scheduler.actions import lanes
from scheduler.actions.snapshot import read_held, read_person, read_site
from scheduler.cycle.launch import create_attempts, create_pilots
from scheduler.cycle.lease import Lease
from scheduler.models import Attempt, Downtime, Lane, Phase, State, Task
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


def plan(lease: Lease) -> float:
    with lease.writing():
        began, now = time.perf_counter(), timezone.now()
        read = cache(read_site)
        again_in = _admit(now, read)
        rows = _waiting_lanes()
        if not rows:
            return again_in
        site = read()
        stale = [r for r in rows if r.tested_facts != lanes.tested_facts(site, r.demand["package"])]
        if stale:  # launch rules now test other parameters, so these tasks may no longer be alike
            Task.objects.filter(state=State.QUEUED, lane__in=stale).update(lane=None)
            return 0
        longest = _longest_running(now) if any(each.batch for each in site.resources) else {}
        waiting = [_lane(row, now, longest.get(row.pk, 0)) for row in rows]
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
    outside = Task.objects.filter(state=State.QUEUED, lane=None)
    due = outside.filter(ready_at__lte=now).defer("metadata", "tags").order_by("id")
    if tasks := list(due[:MOST_ADMITTED]):
        lanes.assign(((task, lanes.demand_of(task, task.spec, site())) for task in tasks), site())
        update_rows(tasks, ["lane"])
    if len(tasks) == MOST_ADMITTED:
        return TURN_SECONDS
    first = outside.aggregate(first=Min("ready_at"))["first"]
    return min(float((first - now).total_seconds()), IDLE_SECONDS) if first else IDLE_SECONDS


def _waiting_lanes() -> list[Lane]:
    """Each person's first lanes, with the id and the age of their heads."""
    head = Task.objects.filter(state=State.QUEUED, lane=OuterRef("pk")).order_by("id")[:1]
    waiting = Lane.objects.annotate(head=Subquery(head.values("id"))).exclude(head=None)
    heads = waiting.values_list("head", "priority", "owner", "id")
    taken: Counter[int] = Counter()
    first = []
    for _, _, owner, lane in sorted(heads, key=lambda row: (-RANK[row[1]], row[0])):
        taken[owner] += 1
        if taken[owner] <= MOST_LANES:
            first.append(lane)
    if not first:
        return []
    if taken.total() > len(first):
        behind = "Waiting behind earlier tasks of the same person."
        waiting.filter(reason="").update(reason_code="behind_others", reason=behind)
    rows = waiting.filter(pk__in=first).annotate(head_since=Subquery(head.values("ready_at")))
    return list(rows.select_related("owner").prefetch_related("owner__groups"))


def _longest_running(now: datetime) -> dict[int, float]:
    """By lane, in seconds."""
    running = Attempt.objects.filter(phase=Phase.RUNNING).order_by().values_list("lane_id")
    return {lane: (now - at).total_seconds() for lane, at in running.annotate(Min("started_at"))}


def _lane(row: Lane, now: datetime, longest: float) -> planning.Lane:
    recent = row.recent_at is not None and now - row.recent_at < RECENT
    return planning.Lane(
        id=row.pk,
        demand=lanes.stored_demand(row),
        person=read_person(row.owner),
        tasks=_queue(row.pk, vars(row)["head"]),
        priority=RANK[row.priority],
        waiting_since=vars(row)["head_since"].timestamp(),
        recent_seconds=row.recent_seconds if recent else None,
        # Like tasks can have unlike inputs, and those that run now may prove the last ones wrong.
        usual_seconds=row.recent_seconds and max(row.recent_seconds, 0 if recent else longest),
        count=cache(Task.objects.filter(state=State.QUEUED, lane=row.pk)[:MOST_COUNTED].count),
        packable=row.packable,
    )


def _queue(lane: int, head: int) -> Iterator[int]:
    """The lane's tasks, read only as far as the planner goes."""
    queue = Task.objects.filter(state=State.QUEUED, lane=lane).order_by("id")
    batch, size = [head], 64
    while batch:
        yield from batch
        batch = list(queue.filter(id__gt=batch[-1]).values_list("id", flat=True)[:size])
        size *= 4
