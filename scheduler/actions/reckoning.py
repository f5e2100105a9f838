"""What the planner remembers of the tries that have ended: who used what, and the site's pace."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import Any

from django.utils import timezone
from pydantic import TypeAdapter

from scheduler.actions.shares import Shares
from scheduler.models import Reckoning, TimeMeasurement, Usage
from scheduler.models.prepared import selecting
from scheduler.planning.board import Past
from scheduler.planning.ledger import faded
from scheduler.planning.pace import Pace

MOST_TRIES = 2000  # at one time

Used = dict[tuple[int, int | None], float]  # core-seconds, by user and project

_PACE = TypeAdapter(Pace)
_COLUMNS = ("id", "task__owner", "task__project", "cores", "calculation")
_reckoning = selecting(lambda: Reckoning.objects.all())
_usage = selecting(lambda: Usage.objects.values_list("user", "project", "core_seconds", "at"))
_tries = selecting(
    lambda last: (
        TimeMeasurement.objects.filter(id__gt=last)
        .order_by("id")
        .values_list(*_COLUMNS)[:MOST_TRIES]
    )
)


def read_past(shares: Shares, capacity: int, rivals: bool) -> Past:
    """Only with `rivals` in the queue does it matter who has used what, up to the last try."""
    row = next(iter(_reckoning()), None) or Reckoning()
    pace = _PACE.validate_python(row.pace)
    if not rivals:
        return Past((), pace)
    now = timezone.now()
    latest = _added(_tries(row.last_measurement), pace, lambda: capacity)
    rows = [*_usage(), *((*whose, core_seconds, now) for whose, core_seconds in latest.items())]
    used = [
        (user, shares.team_of(user, project), n, at.timestamp()) for user, project, n, at in rows
    ]
    return Past(used, pace)


def reckon(capacity: Callable[[], int], writing: Callable[[], AbstractContextManager[Any]]) -> bool:
    """Store the tries that have ended in `Usage` and the pace. True if more are left."""
    row = next(iter(_reckoning()), None) or Reckoning()
    if not (tries := _tries(row.last_measurement)):
        return False
    pace, now = _PACE.validate_python(row.pace), timezone.now()
    used = _added(tries, pace, capacity)
    row.last_measurement, row.pace = tries[-1][0], asdict(pace)
    with writing():
        for (user, project), core_seconds in used.items():
            whose = {"user_id": user, "project_id": project}
            usage = Usage.objects.filter(**whose).first() or Usage(**whose, core_seconds=0, at=now)
            usage.core_seconds = faded(usage.core_seconds, (now - usage.at).total_seconds())
            usage.core_seconds, usage.at = usage.core_seconds + core_seconds, now
            usage.save()
        row.save()
    return len(tries) == MOST_TRIES


def _added(tries: list[Any], pace: Pace, capacity: Callable[[], int]) -> Used:
    used: Used = defaultdict(float)
    now = timezone.now().timestamp()
    for _, user, project, cores, seconds in tries:
        if cores and seconds:
            used[user, project] += cores * seconds
            pace.note(user, cores, seconds, now, capacity())
    return used
