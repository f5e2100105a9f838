"""Reads who is due what part of the site, and keeps the account of what each has had."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

from django.contrib.auth.models import Group
from django.utils import timezone
from pydantic import TypeAdapter

from scheduler.models import FairShare, Reckoning, TimeMeasurement, Usage, User
from scheduler.models.prepared import selecting
from scheduler.planning.board import Past
from scheduler.planning.ledger import faded
from scheduler.planning.pace import Pace
from scheduler.planning.site import Person, Team

MOST_RECKONED = 20_000

_PACE = TypeAdapter(Pace)
_pace = selecting(lambda: Reckoning.objects.values_list("pace", flat=True))
_shares = selecting(
    lambda: FairShare.objects.values_list("user", "group", "group__name", "weight", "max_cores")
)
_members = selecting(
    lambda groups: (
        User.groups.through.objects.filter(group__in=groups)
        .order_by("-group__name")
        .values_list("user", "group")
    )
)
_groups = selecting(lambda user: Group.objects.filter(user=user).values_list("name", flat=True))
_usage = selecting(lambda: Usage.objects.values_list("user", "project", "core_seconds", "at"))


def read_person(user: User) -> Person:
    """Without their share."""
    groups = frozenset() if user.is_superuser else frozenset(_groups(user.pk))
    return Person(user.pk, user.is_superuser, groups)


class Shares:
    def __init__(self) -> None:
        self._own: dict[int | None, tuple[float, int | None]] = {None: (1, None)}
        self._teams: dict[int, Team] = {}
        self._people: dict[int, Person] = {}
        for user, group, name, weight, max_cores in _shares():
            if group:
                self._teams[group] = Team(group, name or "", weight, max_cores)
            else:
                self._own[user] = weight, max_cores

    @cached_property
    def _first_teams(self) -> dict[int, int]:
        return dict(_members(self._teams)) if self._teams else {}

    def team_of(self, user: int, project: int | None) -> int:
        """A project with no share of its own is no way around that of its user's group."""
        if project in self._teams:
            return project or 0
        return self._first_teams.get(user) or project or 0

    def person(self, user: User, project: int | None) -> Person:
        if user.pk not in self._people:
            weight, max_cores = self._own.get(user.pk, self._own[None])
            self._people[user.pk] = replace(read_person(user), weight=weight, max_cores=max_cores)
        person, team = self._people[user.pk], self.team_of(user.pk, project)
        return replace(person, team=self._teams.get(team) or Team(team)) if team else person

    def past(self) -> Past:
        used = [
            (user, self.team_of(user, project), core_seconds, at.timestamp())
            for user, project, core_seconds, at in _usage()
        ]
        return Past(used, _PACE.validate_python(next(iter(_pace()), {})))


def reckon(capacity: Callable[[], int], writing: Callable[[], AbstractContextManager[Any]]) -> bool:
    """Add the tries that have ended to `Usage` and to the pace. True if more are left."""
    row = Reckoning.objects.first() or Reckoning()
    new = TimeMeasurement.objects.filter(id__gt=row.last_measurement).order_by("id")
    columns = ("id", "task__owner", "task__project", "cores", "calculation")
    if not (tries := list(new.values_list(*columns)[:MOST_RECKONED])):
        return False
    pace, now = _PACE.validate_python(row.pace), timezone.now()
    used: dict[tuple[int, int | None], float] = defaultdict(float)
    for _, user, project, cores, seconds in tries:
        if cores and seconds:
            used[user, project] += cores * seconds
            pace.note(user, cores, seconds, now.timestamp(), capacity())
    row.last_measurement, row.pace = tries[-1][0], asdict(pace)
    with writing():
        for (user, project), core_seconds in used.items():
            whose = {"user_id": user, "project_id": project}
            usage = Usage.objects.filter(**whose).first() or Usage(**whose, core_seconds=0, at=now)
            usage.core_seconds = faded(usage.core_seconds, (now - usage.at).total_seconds())
            usage.core_seconds, usage.at = usage.core_seconds + core_seconds, now
            usage.save()
        row.save()
    return len(tries) == MOST_RECKONED
