"""When cores should come free, and which of them are reserved for tasks that wait."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from heapq import merge
from itertools import count
from math import inf
from typing import NamedTuple

from scheduler.planning.load import Held, Load, Place
from scheduler.planning.options import Fit
from scheduler.planning.placement import Share, place
from scheduler.planning.policy import Head, Policy
from scheduler.planning.site import Demand, Node, Resource

_End = tuple[float, int, Held]


@dataclass
class Booking:
    """A reservation of one node."""

    start: float
    end: float
    share: Share
    spare: Share  # what is free beside it at its start
    head: Head  # for whom
    ahead: bool  # it may be far off, so it does not hold back tasks of unknown length


class Slot(NamedTuple):
    start: float
    shares: tuple[Share, ...]
    rooms: tuple[Share, ...]  # what is free of their nodes then
    known: bool  # all that it waits for has an estimate or a wall time


class Timeline:
    def __init__(self, policy: Policy, end_of: Callable[[Held, float], float]) -> None:
        self._policy = policy
        self.load, self.now, self._end_of = Load(), 0.0, end_of
        self.held: dict[Held, _End | None] = {}
        self.booked: dict[Place, list[Booking]] = defaultdict(list)
        self._ends: list[_End] = []
        self._unsorted: list[Held] = []  # most passes never ask for their ends
        self._order = count()

    def begin(self, now: float) -> None:
        """Reservations last for one pass."""
        self.now = now
        self.booked.clear()

    def add(self, held: Held, head: Head | None = None) -> None:
        self.held[held] = None
        self._unsorted.append(held)
        for share in held.shares:
            self.load.add(held.resource, share)
            for booking in self.booked.get((held.resource, share.node), ()):
                gone = head and self._policy.ends_before(
                    head, booking.head, booking.start - self.now
                )
                if not gone and share.within(booking.spare) == share:
                    booking.spare = booking.spare.plus(share, -1)

    def remove(self, held: Held) -> None:
        if end := self.held.pop(held):
            del self._ends[bisect_left(self._ends, end[:2])]
        for share in held.shares:
            self.load.add(held.resource, share, -1)

    def _met(self, at: Place, start: float, seconds: float) -> list[Booking]:
        """The reservations that would begin while a task runs."""
        return [each for each in self.booked.get(at, ()) if start <= each.start < start + seconds]

    def free(self, resource: Resource, node: Node, head: Head | None) -> Share:
        """What a task may take now. With no head, what no reservation will need."""
        room = self.load.free(resource, node)
        for booking in self.booked.get((resource.key, node.name), ()):
            if booking.ahead and head and head.guessed and not head.wall_time:
                continue
            if not (head and self.may_pass(head, booking)):
                room = room.within(booking.spare)
        return room

    def may_pass(self, head: Head, booking: Booking) -> bool:
        weighed = (head, booking.head, booking.start - self.now)
        return self._policy.ends_before(*weighed) or self._policy.may_delay(*weighed)

    def outlasts(self, held: Held, moment: float) -> bool:
        self.ends()
        return (end := self.held[held]) is not None and end[0] > moment

    def book(
        self, resource: Resource, slot: Slot, seconds: float, head: Head, ahead: bool = False
    ) -> None:
        for share, room in zip(slot.shares, slot.rooms, strict=True):
            at = (resource.key, share.node)
            for later in self._met(at, slot.start, seconds):
                later.spare = later.spare.plus(share, -1)
            spare = room.plus(share, -1)
            self.booked[at].append(
                Booking(slot.start, slot.start + seconds, share, spare, head, ahead)
            )

    def ends(self) -> list[_End]:
        """In their order. Those that are overdue are expected anew."""
        overdue = bisect_left(self._ends, (self.now, inf))
        new = [held for _, _, held in self._ends[:overdue]] + self._unsorted
        del self._ends[:overdue]
        self._unsorted = []
        for held in new:
            if held in self.held:
                end = self.held[held] = (self._end_of(held, self.now), next(self._order), held)
                insort(self._ends, end)
        return self._ends

    def earliest(
        self, fit: Fit, demand: Demand, seconds: float, after: float = -inf
    ) -> Slot | None:
        """The first room for a task. None if work that is not ours is in the way."""
        resource, terms, nodes = fit
        key, left = resource.key, self.load.left(resource)
        usable = {node.name: node for node in nodes if node.available and node.name in left}
        cores = {name: left[name].cores for name in usable}
        freed: dict[str, list[Share]] = defaultdict(list)
        total, known = sum(cores.values()), True
        touched = set(usable) if total >= terms.least else set()

        def room_at(node: Node, moment: float) -> Share:
            gone, now = freed[node.name], left[node.name]
            memory_mb, gpus = sum(s.memory_mb for s in gone), sum(s.gpus for s in gone)
            room = Share(node.name, cores[node.name], now.memory_mb + memory_mb, now.gpus + gpus)
            for booking in self.booked.get((key, node.name), ()):
                if booking.start <= moment < booking.end:
                    room = room.plus(booking.share, -1)
            return room

        def during(node: Node) -> Share:
            room = room_at(node, moment)
            for booking in self._met((key, node.name), moment, seconds):
                room = room.within(booking.spare)
            return room.within(room)

        moment = max(self.now, after)
        for end, shares, sure in self._releases(key):
            if end > moment and total >= terms.least and touched:
                alone = terms.max_nodes == 1
                some = (
                    sorted(name for name in touched if cores[name] >= terms.least)
                    if alone
                    else usable
                )
                if found := place(demand, terms, (usable[n] for n in some if cores[n] > 0), during):
                    rooms = tuple(room_at(usable[share.node], moment) for share in found)
                    return Slot(moment, found, rooms, known)
                touched.clear()
            moment = max(end, moment)
            for share in shares:
                if share.node in usable:
                    freed[share.node].append(share)
                    cores[share.node] += share.cores
                    total += share.cores
                    touched.add(share.node)
                    known &= sure
        return None

    def _releases(self, key: str) -> Iterator[tuple[float, Sequence[Share], bool]]:
        """The ends of attempts and of reservations, and then one that never comes."""
        held = (
            (end, each.shares, bool(each.estimate or each.wall_time or each.leaving))
            for end, _, each in self.ends()
            if each.resource == key
        )
        booked = [
            (booking.end, [Share(node, 0)], True)
            for (resource, node), bookings in self.booked.items()
            for booking in bookings
            if resource == key
        ]
        booked.sort(key=lambda each: each[0])
        yield from merge(held, booked, key=lambda each: each[0]) if booked else held
        yield inf, (), True
