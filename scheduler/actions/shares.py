"""Reads who is due what part of the site."""

from dataclasses import replace
from functools import cached_property

from django.contrib.auth.models import Group

from scheduler.models import FairShare, User
from scheduler.models.prepared import selecting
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
