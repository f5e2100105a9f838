"""Who holds and has used how much: fair shares, caps on cores, and licence seats."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from math import inf

from scheduler.planning.load import Held
from scheduler.planning.placement import cores_of
from scheduler.planning.policy import Standing
from scheduler.planning.site import Person
from scheduler.planning.terms import count
from scheduler.planning.waits import Why

NO_SEAT, CAPPED = "waiting_for_licence", "core_cap"  # reason codes
HALF_LIFE_SECONDS = 3 * 86400.0  # it outlasts a weekend


def faded(core_seconds: float, age: float) -> float:
    return float(core_seconds * 0.5 ** (max(age, 0) / HALF_LIFE_SECONDS))


class Tally:
    """An amount by person, by team and in all."""

    def __init__(self) -> None:
        self.people: dict[int, float] = defaultdict(float)
        self.teams: dict[int, float] = defaultdict(float)
        self.total = 0.0

    def add(self, person: int, team: int, amount: float) -> None:
        self.people[person] += amount
        self.teams[team] += amount
        self.total += amount


class Ledger:
    def __init__(self, seats: Mapping[str, int]) -> None:
        self.seats = seats
        self.taken: dict[str, int] = defaultdict(int)  # seats
        self.handed = Tally()  # cores
        self.running: dict[int, int] = defaultdict(int)  # those that do not only wait, by person
        self.used = Tally()  # core-seconds, as they count at `_epoch`
        self.last_end: dict[int, float] = {}  # by person
        self._epoch: float | None = None
        self._members: dict[int, float] = {}  # the weights of those who wait, by team

    def add(self, held: Held, times: int = 1) -> None:
        cores = cores_of(held.shares) * held.count * times
        self.handed.add(held.person, held.team, cores)
        self.taken[held.package] += held.count * times
        if held.ahead_seconds is None:
            self.running[held.person] += cores

    def charge(self, person: int, team: int, core_seconds: float, at: float) -> None:
        """Only parts of the whole matter, so later use is raised where earlier use should fade."""
        self.last_end[person] = max(at, self.last_end.get(person, at))
        self._epoch = at if self._epoch is None else self._epoch
        if at - self._epoch > 20 * HALF_LIFE_SECONDS:
            left, self._epoch = faded(1, at - self._epoch), at
            self.used.total *= left
            for amounts in (self.used.people, self.used.teams):
                amounts.update({key: amount * left for key, amount in amounts.items()})
        self.used.add(person, team, core_seconds * 2 ** ((at - self._epoch) / HALF_LIFE_SECONDS))

    def share_out(self, waiting: Collection[Person]) -> float:
        """The part that a weight of 1 is due. A team's is divided among those of it who wait."""
        self._members, weights = defaultdict(float), {}
        for person in waiting:
            if team := person.team:
                self._members[team.id] += person.weight
            weights[bool(team), (team or person).id] = (team or person).weight
        return 1 / sum(weights.values()) if len(waiting) > 1 else inf

    def standing(self, person: Person, capacity: float, now: float) -> Standing:
        held, used = self._weighed(self.handed, person), self._weighed(self.used, person)
        idle = now - self.last_end.get(person.id, -inf)
        return Standing(held / capacity, used / (self.used.total or 1), idle)

    def _weighed(self, tally: Tally, person: Person) -> float:
        own, team = tally.people[person.id] / person.weight, person.team
        if team is None:
            return own
        members = self._members.get(team.id, person.weight)
        return (tally.teams[team.id] + own * members) / (2 * team.weight)

    def allowance(self, person: Person) -> int | None:
        """The cores that they may still be given. None: any number."""
        return min((left for left, _ in self._caps(person)), default=None)

    def at_once(self, package: str, person: Person, cores: int) -> float:
        """How many more tasks of so many cores the seats and the caps allow."""
        allowance = self.allowance(person)
        seats = self.seats.get(package, inf) - self.taken[package]
        return max(seats if allowance is None else min(seats, allowance // cores), 0)

    def _caps(self, person: Person) -> list[tuple[int, str]]:
        team = person.team
        if person.max_cores is None and team is None:
            return []
        held = (self.handed.people[person.id], *([self.handed.teams[team.id]] if team else []))
        return [
            (cap - int(cores), f"{whose} holds {cores:.0f} of the {count(cap, 'core')} allowed")
            for (whose, cap), cores in zip(person.caps, held, strict=True)
            if cap
        ]

    def bar(self, package: str, person: Person, cores: int) -> Why | None:
        """What keeps a task from being handed over, wherever there is room."""
        if (seats := self.seats.get(package)) is not None and self.taken[package] >= seats:
            why = f"{count(seats, 'seat')} in all, and none is free" if seats else "no seats"
            return NO_SEAT, f"Waiting for a licence seat: {package} has {why}."
        for left, words in self._caps(person):
            if left < cores:
                return CAPPED, f"Waiting for other tasks to end: {words} at one time."
        return None
