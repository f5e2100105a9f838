"""Reads who is due what part of the site, and keeps the account of what each has had."""

from dataclasses import replace
from datetime import datetime
from functools import cached_property

from django.contrib.auth.models import Group
from django.db.models import F, Max, Sum

from scheduler.models import FairShare, TimeMeasurement, Usage, User
from scheduler.models.prepared import selecting
from scheduler.planning.board import Use
from scheduler.planning.ledger import faded
from scheduler.planning.site import Person, Team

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

    def used(self, now: datetime) -> list[Use]:
        return [
            (user, self.team_of(user, project), faded(core_seconds, (now - at).total_seconds()))
            for user, project, core_seconds, at in _usage()
        ]


def unaccounted() -> dict[tuple[int, int | None], tuple[float, int]]:
    """The core-seconds that no `Usage` has yet, by user and project, with their last row."""
    last = Usage.objects.aggregate(last=Max("last_measurement"))["last"] or 0
    rows = (
        TimeMeasurement.objects.filter(id__gt=last)
        .values_list("task__owner", "task__project")
        .annotate(used=Sum(F("cores") * F("calculation")), last=Max("id"))
    )
    return {(user, project): (used, last) for user, project, used, last in rows}


def account(new: dict[tuple[int, int | None], tuple[float, int]], now: datetime) -> None:
    """Call it inside `writing`."""
    for (user, project), (used, last) in new.items():
        whose = {"user_id": user, "project_id": project}
        row = Usage.objects.filter(**whose).first() or Usage(**whose, core_seconds=0, at=now)
        row.core_seconds = faded(row.core_seconds, (now - row.at).total_seconds()) + used
        row.at, row.last_measurement = now, last
        row.save()
