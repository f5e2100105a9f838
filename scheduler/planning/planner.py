"""One planning pass: which waiting tasks go where."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from scheduler.planning.options import Load, Option, Prospects
from scheduler.planning.placement import Share, whole
from scheduler.planning.site import Demand, Node, Person, Resource, Site

SHORT_SECONDS = 2.0  # tasks that took less are handed to a runner ahead of time
AHEAD_SECONDS = 2.0  # the work that waits at a node, when it is topped up
MOST_AHEAD = 2000  # tasks that wait at one node
MOST_DECISIONS = 500  # in one pass, so that the first start while the next are planned
PATIENCE_SECONDS = 600.0  # after this long, room is kept for a task that needs it

Place = tuple[str, str]  # a resource and one of its nodes


@dataclass(frozen=True)
class Lane:
    """Like tasks of one person, oldest first. Only as many are read as are placed."""

    id: int
    demand: Demand
    person: Person
    tasks: Iterable[int]
    priority: int = 0  # the highest goes first
    waiting_since: float = 0.0
    recent_seconds: float | None = None


@dataclass(frozen=True)
class Held:
    """A share of a node that `count` attempts have, or wait for at its runner."""

    resource: str
    share: Share
    person: int
    count: int = 1
    ahead_seconds: float | None = None  # the expected run time of each, while they only wait


@dataclass(frozen=True)
class Decision:
    task: int
    option: Option
    ahead_seconds: float | None = None


@dataclass
class Plan:
    decisions: list[Decision] = field(default_factory=list)
    waits: dict[int, tuple[str, str]] = field(default_factory=dict)  # reason code and words by lane


def load_of(held: Iterable[Held]) -> Load:
    load = Load()
    for each in held:
        if each.ahead_seconds is None:
            share, n = each.share, each.count
            load.add(
                each.resource,
                Share(share.node, share.cores * n, share.memory_mb * n, share.gpus * n),
            )
    return load


def plan(site: Site, lanes: Sequence[Lane], held: Sequence[Held], now: float) -> Plan:
    """Higher priority first, then the person who holds the fewest cores, then the oldest task."""
    return _Pass(site, held, now).run(lanes)


class _Pass:
    def __init__(self, site: Site, held: Sequence[Held], now: float) -> None:
        self.site, self.now, self.plan = site, now, Plan()
        self.load = load_of(held)
        self.cores: Counter[int] = Counter()  # by person
        self.ahead: dict[Place, float] = {}  # the part of each node's allowance that is used
        self.nodes = {(r.name, node.name): node for r in site.resources for node in r.nodes}
        for each in held:
            self.cores[each.person] += each.share.cores * each.count
            if each.ahead_seconds is not None and (each.resource, each.share.node) in self.nodes:
                self._use_allowance(each.resource, each.share, each.ahead_seconds, each.count)
        # Topping up only nodes that have used some of their work keeps the batches large.
        self.closed = {place for place, used in self.ahead.items() if used > 0.7}

    def run(self, lanes: Sequence[Lane]) -> Plan:
        heap: list[tuple[int, int, int, Lane, Iterator[int], Prospects]] = []

        def push(lane: Lane, task: int | None, rest: Iterator[int], prospects: Prospects) -> None:
            if task is not None:
                order = (-lane.priority, self.cores[lane.person.id], task)
                heapq.heappush(heap, (*order, lane, rest, prospects))

        for lane in lanes:
            rest = iter(lane.tasks)
            push(lane, next(rest, None), rest, Prospects(self.site, lane.demand, lane.person))
        while heap and len(self.plan.decisions) < MOST_DECISIONS:
            _, cores, task, lane, rest, prospects = heapq.heappop(heap)
            if cores != self.cores[lane.person.id]:
                push(lane, task, rest, prospects)
            elif self._start(lane, task, prospects) or self._hand_ahead(lane, task, prospects):
                self.cores[lane.person.id] += self.plan.decisions[-1].option.cores
                push(lane, next(rest, None), rest, prospects)
            else:
                self._block(lane, prospects)
        return self.plan

    def _start(self, lane: Lane, task: int, prospects: Prospects) -> bool:
        def free(resource: Resource, node: Node) -> Share:
            place = (resource.name, node.name)
            # Short tasks keep their order by going behind those that already wait there.
            if _is_short(lane) and place in self.ahead:
                return Share(node.name, 0)
            return self.load.free(resource, node)

        for option in prospects.options(free)[:1]:
            self._take(lane, option)
            self.plan.decisions.append(Decision(task, option))
            return True
        return False

    def _hand_ahead(self, lane: Lane, task: int, prospects: Prospects) -> bool:
        def free(resource: Resource, node: Node) -> Share:
            place = (resource.name, node.name)
            shut = place in self.closed or self.ahead.get(place, 0) >= 1
            return (
                Share(node.name, 0) if shut or resource.pause or not node.available else whole(node)
            )

        if not _is_short(lane) or lane.recent_seconds is None:
            return False
        for option in prospects.options(free):
            if len(option.shares) == 1:
                self._use_allowance(option.resource.name, option.shares[0], lane.recent_seconds, 1)
                self.plan.decisions.append(Decision(task, option, lane.recent_seconds))
                return True
        return False

    def _use_allowance(self, resource: str, share: Share, seconds: float, count: int) -> None:
        place = (resource, share.node)
        part = share.cores * seconds / (max(self.nodes[place].cores, 1) * AHEAD_SECONDS)
        self.ahead[place] = self.ahead.get(place, 0) + count * max(part, 1 / MOST_AHEAD)

    def _block(self, lane: Lane, prospects: Prospects) -> None:
        self.plan.waits[lane.id] = prospects.why_waiting(self.load)
        # Work handed ahead by later lanes would take every core before this one saw it free.
        self.closed.update(prospects.usable_nodes())
        if self.now - lane.waiting_since > PATIENCE_SECONDS:
            for option in prospects.options(Load().free, narrowest=True)[:1]:
                self._take(lane, option)

    def _take(self, lane: Lane, option: Option) -> None:
        for share in option.holds(lane.demand.exclusive):
            self.load.add(option.resource.name, share)


def _is_short(lane: Lane) -> bool:
    seconds = lane.recent_seconds
    return seconds is not None and seconds <= SHORT_SECONDS and not lane.demand.exclusive
