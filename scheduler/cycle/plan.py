"""Plan: move workflows on, call the pure planner on a snapshot, and store its decisions."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from math import inf

from django.utils import timezone

from scheduler.actions import lanes, queue
from scheduler.actions.estimates import at_least_cores
from scheduler.actions.reckoning import read_past
from scheduler.actions.shares import Shares
from scheduler.actions.snapshot import read_site
from scheduler.actions.workflows.advancing import advance
from scheduler.cycle.launch import create_attempts, create_pilots
from scheduler.cycle.lease import Lease
from scheduler.models import Attempt, Downtime, Lane
from scheduler.models.attempts import Stop
from scheduler.models.passes import DRIVE, pass_name, wake
from scheduler.models.prepared import selecting
from scheduler.models.rows import update_rows
from scheduler.planning import planner
from scheduler.planning.load import Held
from scheduler.planning.packing import SCOUT_SECONDS
from scheduler.planning.site import Lane as Waiting
from scheduler.planning.site import Site
from scheduler.planning.turn import Plan

IDLE_SECONDS = 30.0
TURN_SECONDS = 0.04  # between full passes, so that drive can send what the last one decided
ESTIMATED_SECONDS = 2.0  # while cores stay free on the strength of an estimate
MOST_ADMITTED = 2000

_OUTSIDE = queue.QUEUED.filter(lane=None)
_admissible = selecting(
    lambda now: _OUTSIDE.filter(ready_at__lte=now).defer("metadata", "tags")[:MOST_ADMITTED]
)
_next_ready = selecting(
    lambda: (
        _OUTSIDE.exclude(ready_at=None).order_by("ready_at").values_list("ready_at", flat=True)[:1]
    )
)


def plan(lease: Lease) -> float:
    with lease.writing():
        more_to_advance = advance()
        lease.forget_wake_ups()
        began, now = time.perf_counter(), timezone.now()
        read = cache(read_site)
        next_ready = _admit(now, read)
        again_in = min(next_ready, TURN_SECONDS if more_to_advance else IDLE_SECONDS)
        heads, more = queue.waiting_lanes()
        if not heads:
            return again_in
        if more:
            behind = "Waiting behind earlier tasks of the same person."
            queue.WAITING.filter(reason="").update(reason_code="behind_others", reason=behind)
        site, shares, rows = read(), Shares(), [row for row, _ in heads]
        if stale := [row for row in rows if lanes.is_stale(row, site)]:
            queue.QUEUED.filter(lane__in=stale).update(lane=None)
            return 0
        waiting, held = queue.read_lanes(heads, site, shares, now), queue.read_held(shares, now)
        waiting += _coming(site, shares, now) if next_ready < inf else []
        past = read_past(shares, site.capacity, rivals=len(waiting) > 1)
        made = planner.plan(site, waiting, held, now.timestamp(), past)
        if not create_attempts(made.decisions, site, time.perf_counter() - began):
            again_in = 0  # some failed, and left their room unused
        create_pilots(made.pilots)
        _preempt(made.preempted)
        _note_waits(rows, made, now)
        again_in = min(again_in, _until_waits_end(made, now))
    return TURN_SECONDS if len(made.decisions) == planner.MOST_DECISIONS else again_in


def _coming(site: Site, shares: Shares, now: datetime) -> list[Waiting]:
    """Room is kept for them. They are in no lane yet, so they never start in this pass."""
    tasks = queue.coming_urgent(site)
    return [
        replace(
            queue.lane_of(task, demand, estimate, site, shares),
            id=-task.pk,
            waiting_since=now.timestamp(),
            not_before=max(
                task.ready_at.timestamp() if task.ready_at else 0, now.timestamp() + TURN_SECONDS
            ),
        )
        for (task, demand), estimate in zip(tasks, at_least_cores(site, tasks), strict=True)
    ]


def _preempt(victims: Sequence[Held]) -> None:
    if victims:
        attempts = Attempt.objects.active().filter(task__in=[held.task for held in victims])
        wake(*{pass_name(DRIVE, each) for each in attempts.values_list("resource", flat=True)})
        attempts.update(stop=Stop.PREEMPT)


def _note_waits(rows: Sequence[Lane], made: Plan, now: datetime) -> None:
    served = {each.lane.id for each in made.decisions if each.ahead_seconds is None}
    changed = []
    for row in (row for row in rows if row.pk in made.waits):
        if row.pk in served or made.waits[row.pk] != (row.reason_code, row.reason):
            row.reason_code, row.reason = made.waits[row.pk]
            row.served_at = now if row.pk in served else row.served_at
            changed.append(row)
    update_rows(changed, ["reason_code", "reason", "served_at"])


def _until_waits_end(made: Plan, now: datetime) -> float:
    """Some waits end by the clock, and so wake no pass."""
    codes, seconds = {code for code, _ in made.waits.values()}, [IDLE_SECONDS]
    if "waiting_for_pilot" in codes:
        seconds.append(SCOUT_SECONDS / 5)
    if codes & {"waiting_for_better", "reserved"}:
        seconds.append(ESTIMATED_SECONDS + 20 * (timezone.now() - now).total_seconds())
    if "downtime" in codes:
        ends = Downtime.objects.ahead().values_list("ends_at", flat=True)
        seconds += ((end - now).total_seconds() for end in ends)
    return min(seconds)


def _admit(now: datetime, site: Callable[[], Site]) -> float:
    """Put into lanes the tasks whose time has come. Gives the seconds until the next one's."""
    if tasks := _admissible(now):
        demands = [(task, lanes.demand_of(task, task.spec, site())) for task in tasks]
        lanes.assign(lanes.sort(demands, site()), site())
        update_rows(tasks, ["lane"])
    if len(tasks) == MOST_ADMITTED:
        return TURN_SECONDS
    return min(((at - now).total_seconds() for at in _next_ready() if at), default=inf)
