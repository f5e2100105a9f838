"""One planning pass: which waiting tasks go where."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from providers.batch.dialect import Request
from scheduler.planning.options import Load, Option, Prospects, when_in_service
from scheduler.planning.packing import NewPilot, Packer, Pool
from scheduler.planning.placement import Share
from scheduler.planning.requests import request_for
from scheduler.planning.site import Lane, Node, Resource, Site, pilot_key

SHORT_SECONDS = 2.0  # tasks that took less are handed to a runner ahead of time
AHEAD_SECONDS = 2.0  # the work that waits at a node, when it is topped up
MOST_AHEAD = 2000  # tasks that wait at one node
MOST_DECISIONS = 500  # in one pass, so that the first start while the next are planned
PATIENCE_SECONDS = 600.0  # after this long, room is kept for a task that needs it

Place = tuple[str, str]  # a resource's key and one of its nodes


@dataclass(frozen=True)
class Held:
    """A share of a node that `count` attempts have, or wait for at its runner."""

    resource: str  # its key
    share: Share
    person: int
    count: int = 1
    ahead_seconds: float | None = None  # the expected run time of each, while they only wait


@dataclass(frozen=True)
class Decision:
    task: int
    option: Option
    ahead_seconds: float | None = None
    request: Request | None = None  # for a job of its own
    needs_seconds: float = 0  # clear of downtime


@dataclass
class Plan:
    decisions: list[Decision] = field(default_factory=list)
    waits: dict[int, tuple[str, str]] = field(default_factory=dict)  # reason code and words by lane
    pilots: list[NewPilot] = field(default_factory=list)


@dataclass
class _Turn:
    """A lane in the course of a pass."""

    lane: Lane
    rest: Iterator[int]
    prospects: Prospects
    pools: dict[str, Pool]
    in_pilots: Prospects | None
    placed: int = 0
    avoiding: tuple[str, ...] = ()

    def avoids(self, resource: Resource, node: Node) -> bool:
        return bool(self.avoiding) and f"{resource.name}/{node.name}" in self.avoiding

    def options(
        self, free: Callable[[Resource, Node], Share], narrowest: bool = False
    ) -> list[Option]:
        """A pilot that is there already goes first."""

        def wanted(resource: Resource, node: Node) -> Share:
            return Share(node.name, 0) if self.avoids(resource, node) else free(resource, node)

        packed = self.in_pilots.options(wanted, narrowest) if self.in_pilots else []
        return packed or self.prospects.options(wanted, narrowest)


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
        self.site, self.now = site, now
        self.load = load_of(held)
        self.room = Counter({r.name: r.batch.room for r in site.resources if r.batch})
        self.packer = Packer(site, self.load, self.room, now)
        self.plan = Plan(pilots=self.packer.new)
        self.cores: Counter[int] = Counter()  # by person
        self.running: Counter[int] = Counter()  # those of them that do not only wait
        self.priority: dict[int, int] = {}  # the highest that each person has waiting
        self.in_line: dict[Place, set[int]] = defaultdict(set)  # whose work waits at a node
        self.ahead: dict[Place, float] = {}  # the part of each node's allowance that is used
        self.sizes = {(r.key, n.name): n.cores for r in site.resources for n in r.nodes}
        for resource in site.resources:
            for pilot in resource.batch.pilots if resource.batch else ():
                self.sizes[pilot_key(pilot.name), pilot.node] = pilot.cores
        for each in held:
            self.cores[each.person] += each.share.cores * each.count
            if each.ahead_seconds is not None and (each.resource, each.share.node) in self.sizes:
                self._use_allowance(
                    each.resource, each.share, each.ahead_seconds, each.count, each.person
                )
            elif each.ahead_seconds is None:
                self.running[each.person] += each.share.cores * each.count
        # Topping up only nodes that have used some of their work keeps the batches large.
        self.closed = {place for place, used in self.ahead.items() if used > 0.7}

    def run(self, lanes: Sequence[Lane]) -> Plan:
        heap: list[tuple[int, int, int, _Turn]] = []

        def push(turn: _Turn, task: int | None) -> None:
            if task is not None:
                order = (-turn.lane.priority, self.cores[turn.lane.person.id], task)
                heapq.heappush(heap, (*order, turn))

        for lane in sorted(lanes, key=lambda lane: lane.priority):
            self.priority[lane.person.id] = lane.priority
        for turn in map(self._turn, lanes):
            push(turn, next(turn.rest, None))
        while heap and len(self.plan.decisions) < MOST_DECISIONS:
            _, cores, task, turn = heapq.heappop(heap)
            person = turn.lane.person.id
            if cores != self.cores[person]:
                push(turn, task)
            elif self._place(turn, task):
                self.cores[person] += self.plan.decisions[-1].option.cores
                turn.placed += 1
                push(turn, next(turn.rest, None))
            else:
                self._block(turn)
        return self.plan

    def _turn(self, lane: Lane) -> _Turn:
        expected = lane.usual_seconds and 2 * lane.usual_seconds + 60
        prospects = Prospects(self.site, lane.demand, lane.person, expected)
        pools = self.packer.pools(lane, prospects)
        pilots = replace(self.site, resources=tuple(self.packer.places(lane, pools, prospects)))
        in_pilots = (
            Prospects(pilots, lane.demand, lane.person, expected) if pilots.resources else None
        )
        return _Turn(lane, iter(lane.tasks), prospects, pools, in_pilots)

    def _place(self, turn: _Turn, task: int) -> bool:
        """A task goes back to a node where it has failed only if no other has room."""
        shunned = turn.lane.demand.shunned
        for ways in ((self._start, self._overtake, self._hand_ahead), (self._queue,)):
            for avoiding in (shunned, ()) if shunned else ((),):
                turn.avoiding = avoiding
                if any(way(turn, task) for way in ways):
                    return True
        return False

    def _takes_a_job(self, turn: _Turn, resource: Resource) -> bool:
        pool = turn.pools.get(resource.name)
        return self.room[resource.name] > 0 and not (pool and pool.binding)

    def _start(self, turn: _Turn, task: int) -> bool:
        def free(resource: Resource, node: Node) -> Share:
            # Short tasks keep their order by going behind those that already wait there.
            behind = _is_short(turn.lane) and (resource.key, node.name) in self.ahead
            if behind or (_needs_a_job(resource) and not self._takes_a_job(turn, resource)):
                return Share(node.name, 0)
            return self.load.free(resource, node)

        return any(self._decide(turn, task, option) for option in turn.options(free))

    def _queue(self, turn: _Turn, task: int) -> bool:
        """Let it wait in a batch system's own queue."""

        def free(resource: Resource, node: Node) -> Share:
            takes = self._takes_a_job(turn, resource) and not turn.avoids(resource, node)
            return when_in_service(resource, node) if takes else Share(node.name, 0)

        return any(self._decide(turn, task, option) for option in turn.prospects.options(free))

    def _decide(self, turn: _Turn, task: int, option: Option) -> bool:
        lane, resource, request = turn.lane, option.resource, None
        self._take(lane, option)
        if _needs_a_job(resource):
            self.room[resource.name] -= 1
            usable = [node for node in option.usable if not turn.avoids(resource, node)]
            request = request_for(lane.demand, resource, usable, option.shares, lane.priority)
        self.plan.decisions.append(Decision(task, option, None, request, turn.prospects.seconds))
        return True

    def _overtake(self, turn: _Turn, task: int) -> bool:
        """Hand a task to a runner in front of what waits there for someone who runs more."""
        person = turn.lane.person.id

        def goes_before(other: int) -> bool:
            theirs = self.priority.get(other, turn.lane.priority)
            fewer = self.running[person] < max(self.running[other], 1)
            return other != person and (turn.lane.priority, fewer) > (theirs, False)

        open_ = {at for at, people in self.in_line.items() if all(map(goes_before, people))}
        if not open_ or turn.lane.demand.exclusive:
            return False

        def free(resource: Resource, node: Node) -> Share:
            usable = (resource.key, node.name) in open_ and not node.busy_cores
            return when_in_service(resource, node) if usable else Share(node.name, 0)

        for option in turn.options(free, narrowest=True):
            if len(option.shares) == 1:
                self._use_allowance(option.resource.key, option.shares[0], 0, 1, person)
                self.plan.decisions.append(Decision(task, option, 0))
                return True
        return False

    def _hand_ahead(self, turn: _Turn, task: int) -> bool:
        def free(resource: Resource, node: Node) -> Share:
            place = (resource.key, node.name)
            shut = place in self.closed or self.ahead.get(place, 0) >= 1 or _needs_a_job(resource)
            # A runner would fill a workstation's cores without regard to its owner's programs.
            return (
                Share(node.name, 0) if shut or node.busy_cores else when_in_service(resource, node)
            )

        seconds = turn.lane.recent_seconds
        if not _is_short(turn.lane) or seconds is None:
            return False
        options = [option for option in turn.options(free) if len(option.shares) == 1]
        if not options:
            return False
        option = options[0]
        if option.resource.pilot:  # they all get their part
            option = min(
                options, key=lambda o: self.ahead.get((o.resource.key, o.shares[0].node), 0)
            )
        self._use_allowance(option.resource.key, option.shares[0], seconds, 1, turn.lane.person.id)
        self.plan.decisions.append(Decision(task, option, seconds))
        return True

    def _use_allowance(
        self, resource: str, share: Share, seconds: float, count: int, person: int
    ) -> None:
        place = (resource, share.node)
        self.in_line[place].add(person)
        part = share.cores * seconds / (max(self.sizes[place], 1) * AHEAD_SECONDS)
        self.ahead[place] = self.ahead.get(place, 0) + count * max(part, 1 / MOST_AHEAD)

    def _block(self, turn: _Turn) -> None:
        lane, prospects = turn.lane, turn.prospects
        self.plan.waits[lane.id] = prospects.why_waiting(self.load)
        for name, pool in turn.pools.items():
            if pool.binding:
                self.packer.grow(lane, pool, lane.count() - turn.placed, prospects.seconds)
                if pool.pilots or any(each.pool == pool.key for each in self.packer.new):
                    words = f"Waiting for room in a pilot job on {name}, which short tasks share."
                    self.plan.waits[lane.id] = "waiting_for_pilot", words
        # Work handed ahead by later lanes would take every core before this one saw it free.
        self.closed.update(prospects.usable_nodes())
        self.closed.update(turn.in_pilots.usable_nodes() if turn.in_pilots else ())
        if self.now - lane.waiting_since > PATIENCE_SECONDS:
            for option in turn.options(Load().free, narrowest=True)[:1]:
                self._take(lane, option)

    def _take(self, lane: Lane, option: Option) -> None:
        for share in option.holds(lane.demand.exclusive):
            self.load.add(option.resource.key, share)


def _needs_a_job(resource: Resource) -> bool:
    return resource.batch is not None and not resource.pilot


def _is_short(lane: Lane) -> bool:
    seconds = lane.recent_seconds
    return seconds is not None and seconds <= SHORT_SECONDS and not lane.demand.exclusive
