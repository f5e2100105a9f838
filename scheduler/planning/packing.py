"""Which tasks share pilots, and how many pilots their queues call for."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from providers.batch.dialect import Request
from scheduler.planning.load import Load
from scheduler.planning.options import UNKNOWN_SECONDS, Option, Prospects, when_in_service
from scheduler.planning.placement import Share, place, whole
from scheduler.planning.requests import pinned, request_for
from scheduler.planning.site import Batch, Demand, Lane, Node, Pilot, Resource, Site

CROWD = 10  # fewer like tasks get jobs of their own
SCOUT_SECONDS = 10.0  # a crowd of unknown length waits so long for one pilot to show it
MOST_SCOUT_CORES = 16
DRAIN_SECONDS = 5.0  # pilots grow until they would empty the queue in this time
TAKING_SECONDS = 600.0  # for how long a pilot takes tasks that have a wall time
MARGIN_SECONDS = 10.0


@dataclass(frozen=True)
class NewPilot:
    resource: Resource
    request: Request
    size: Share
    pool: str
    lane: int
    kept: bool
    needs_seconds: float


@dataclass(frozen=True)
class Pool:
    """The pilots of one resource that one lane can use."""

    key: str
    option: Option  # of one task, on an empty node
    request: Request  # of any size
    pilots: tuple[Pilot, ...]  # that have the time and the size for a task
    binding: bool = False  # the lane waits for them, and takes no jobs of its own there


def seconds_needed(lane: Lane, pilot: Pilot) -> float:
    """What a pilot must have left for one of the lane's tasks."""
    if lane.demand.wall_time:
        return lane.demand.wall_time + MARGIN_SECONDS
    if lane.usual_seconds is not None:
        return 2 * lane.usual_seconds + MARGIN_SECONDS
    return (pilot.wall_time or 0) * 0.7


def _seconds_as_a_guest(lane: Lane, pilot: Pilot, batch: Batch) -> float:
    """A task of unknown length needs nearly all that a job of its own could have."""
    if lane.demand.wall_time or lane.usual_seconds is not None:
        return seconds_needed(lane, pilot)
    own = batch.template_for(lane.demand)
    most = batch.capped(own.queue, own.wall_time or math.inf)
    return 0.9 * most if most < math.inf else UNKNOWN_SECONDS


class Packer:
    def __init__(self, site: Site, load: Load, room: Counter[str], now: float) -> None:
        """`room` is the number of jobs that each resource may still be given."""
        self.site, self.load, self.room, self.now = site, load, room, now
        self.new: list[NewPilot] = []
        self._wanted: Counter[str] = Counter()  # cores, by pool
        self._units: Counter[str] = Counter()  # by resource
        for resource in site.resources:
            for pilot in resource.batch.pilots if resource.batch else ():
                node = resource.node_named.get(pilot.node) or Node(pilot.node, pilot.cores)
                self._hold(resource, node, Share(node.name, pilot.cores, pilot.memory_mb))

    def _hold(self, resource: Resource, node: Node, size: Share) -> None:
        assert resource.batch
        self.load.add(resource.name, size)
        self._units[resource.name] += -(-size.cores // _unit(resource.batch, node))

    def pools(self, lane: Lane, prospects: Prospects) -> dict[str, Pool]:
        """By resource."""
        demand = lane.demand
        if not _may_share(lane) or not any(resource.batch for resource in self.site.resources):
            return {}
        one_node = prospects.on(self.site, replace(demand, one_node=True))
        pools = (
            self._pool(lane, option, prospects.seconds)
            for option in one_node.options(when_in_service)
        )
        return {pool.option.resource.name: pool for pool in pools if pool}

    def _pool(self, lane: Lane, option: Option, needs_seconds: float) -> Pool | None:
        resource, batch, demand = option.resource, option.resource.batch, lane.demand
        if batch is None or option.spread:
            return None
        packing, seconds = batch.settings.packing, _length(lane, batch)
        if seconds is not None and seconds > packing.short_seconds:
            return None
        request = request_for(demand, resource, option.usable, option.shares, lane.priority)
        wall_time = packing.wall_time or (
            demand.wall_time + TAKING_SECONDS if demand.wall_time else request.wall_time
        )
        request = replace(
            request,
            cores=(),
            pins=(),
            ranks=False,
            memory_mb=-(-request.memory_mb // option.cores),  # for each core
            wall_time=wall_time and batch.capped(request.queue, wall_time),
            exclusive=packing.unit == "nodes",
        )
        key = _kind(resource, demand) + _digest(request)
        alike = [pilot for pilot in batch.pilots if pilot.pool == key]
        fresh = [Pilot(wall_time=request.wall_time), *alike]
        if any(p.wall_time and seconds_needed(lane, p) * 1.2 > p.wall_time for p in fresh):
            return None
        pilots = tuple(p for p in alike if _can_serve(p, lane, option, needs_seconds))
        pool = Pool(key, option, request, pilots)
        own = tuple(pilot for pilot in pilots if pilot.lane == lane.id)
        can_grow = self._next_size(lane, pool, option.cores) is not None
        if seconds is not None:
            crowd = bool(packing.min) or lane.count() >= CROWD
            return replace(pool, binding=bool(pilots) or (crowd and can_grow))
        if not own and lane.count() < CROWD:
            return None
        scouting = self.now - lane.waiting_since < SCOUT_SECONDS and (bool(pilots) or can_grow)
        return replace(pool, binding=scouting)

    def places(
        self, lane: Lane, pools: dict[str, Pool], prospects: Prospects
    ) -> Iterator[Resource]:
        """The running pilots that a lane may use: those of its pools, and any with spare room."""
        for resource in self.site.resources:
            pool = pools.get(resource.name)
            own = [pilot for pilot in pool.pilots if pilot.running] if pool else []
            yield from (_place(resource, pilot, seconds_needed(lane, pilot)) for pilot in own)
            if resource.batch and _may_share(lane):
                others = [p for p in resource.batch.pilots if p.running and p not in own]
                yield from self._hosts(lane, resource, others, prospects) if others else ()

    def _hosts(
        self, lane: Lane, resource: Resource, pilots: list[Pilot], prospects: Prospects
    ) -> Iterator[Resource]:
        """A long task must not keep a pilot that would leave, or get fewer cores by using one."""
        batch = resource.batch
        assert batch
        seconds, kind = _length(lane, batch), _kind(resource, lane.demand)
        short = seconds is not None and seconds <= batch.settings.packing.short_seconds
        alike = [p for p in pilots if p.pool.startswith(kind) and (short or p.lasting)]
        elsewhere = prospects.options(self.load.free) if alike and not short else []
        least = max((option.cores for option in elsewhere), default=0)
        for pilot in alike:
            needs = _seconds_as_a_guest(lane, pilot, batch)
            if pilot.node in resource.node_named and needs <= pilot.seconds_left:
                host = _place(resource, pilot, needs)
                there = prospects.on(replace(self.site, resources=(host,)))
                options = there.options(when_in_service if short else self.load.free)
                if any(option.cores >= least and not option.spread for option in options):
                    yield host

    def grow(self, lane: Lane, pool: Pool, tasks: int, needs_seconds: float, usable: float) -> None:
        """Ask for the pilots that a lane's waiting tasks call for, up to `usable` cores."""
        option, resource, batch = pool.option, pool.option.resource, pool.option.resource.batch
        assert batch
        seconds, least = _length(lane, batch), batch.settings.packing.min
        if seconds is None:
            wanted = min(tasks * option.cores, option.nodes()[0].cores, MOST_SCOUT_CORES)
        else:
            wanted = math.ceil(tasks * min(seconds / DRAIN_SECONDS, 1)) * option.cores
        self._wanted[pool.key] += max(int(min(wanted, usable)), option.cores)
        have = sum(pilot.cores for pilot in pool.pilots)
        have += sum(each.size.cores for each in self.new if each.pool == pool.key)
        most = min(self._wanted[pool.key], sum(n.cores for n in option.usable if n.in_service))
        while self.room[resource.name] > 0 and not resource.pause:
            kept = self._units[resource.name] < least
            if (have >= most or (have and seconds is None)) and not kept:
                return
            size = self._next_size(lane, pool, most - have)
            if size is None:
                return
            request = replace(pool.request, cores=(size.cores,), memory_mb=size.memory_mb)
            request = pinned(request, option.usable, [size])
            self.new.append(
                NewPilot(resource, request, size, pool.key, lane.id, kept, needs_seconds)
            )
            self._hold(resource, resource.node_named[size.node], size)
            self.room[resource.name] -= 1
            have += size.cores

    def _next_size(self, lane: Lane, pool: Pool, wanted: int) -> Share | None:
        """One more pilot, on the freest node where it could run one of the lane's tasks."""
        option, resource, batch = pool.option, pool.option.resource, pool.option.resource.batch
        assert batch
        short = batch.settings.packing.min - self._units[resource.name]
        nodes = [node for node in option.usable if node.in_service]
        for node in sorted(nodes, key=lambda n: (-self.load.free(resource, n).cores, -n.cores)):
            here = max(wanted, short * _unit(batch, node))
            cores = self._size(resource, node, option.terms.least, here, option.cores)
            memory_mb = max(pool.request.memory_mb * cores, lane.demand.memory_mb)
            if memory_mb > whole(node).memory_mb:
                memory_mb = whole(node).memory_mb
                cores = min(cores, max(memory_mb // pool.request.memory_mb, option.terms.least))
            if cores and place(lane.demand, option.terms, [_part(node, cores, memory_mb)], whole):
                return Share(node.name, cores, memory_mb)
        return None

    def _size(self, resource: Resource, node: Node, least: int, wanted: int, width: int) -> int:
        """The cores of one more pilot on a node, within the maximum. 0 if no task would fit it."""
        assert resource.batch
        unit, free = _unit(resource.batch, node), self.load.free(resource, node).cores
        allowed = (resource.batch.settings.packing.most - self._units[resource.name]) * unit
        wanted = -(-max(wanted, least) // width) * width
        cores = min(wanted, free if free >= max(least, width) else node.cores)
        cores = cores // width * width or cores
        cores = min(-(-cores // unit) * unit, node.cores, allowed)
        return cores if cores >= least else 0


def _may_share(lane: Lane) -> bool:
    demand = lane.demand
    apart = demand.alone or demand.exclusive or demand.gpus or (demand.nodes or 1) > 1
    return lane.packable and not apart


def _kind(resource: Resource, demand: Demand) -> str:
    """The first half of a pool's key: what a task and any pilot that it uses must agree on."""
    assert resource.batch
    own = resource.batch.template_for(demand)
    reserves = bool(demand.memory_mb or demand.memory_mb_per_core)  # or else the site sets it
    queue = own.queue or resource.batch.default_queue
    return _digest(resource.id, queue, own.account, own.directives, reserves)


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def _place(resource: Resource, pilot: Pilot, needs: float) -> Resource:
    """A pilot as a resource of one node, under the name of the one that it is in."""
    part = _part(resource.node_named[pilot.node], pilot.cores, pilot.memory_mb)
    return replace(resource, nodes=(part,), pilot=pilot.name, pilot_needs=needs)


def _can_serve(pilot: Pilot, lane: Lane, option: Option, needs_seconds: float) -> bool:
    """A lane must not wait for a pilot that could never take one of its tasks."""
    node = option.resource.node_named.get(pilot.node)
    if node is None or pilot.seconds_left < seconds_needed(lane, pilot):
        return False
    # Until it runs, its node is only a guess.
    if pilot.running and not (node.in_service and node.clear_seconds > needs_seconds):
        return False
    part = _part(node, pilot.cores, pilot.memory_mb)
    return bool(place(lane.demand, option.terms, [part], whole))


def _part(node: Node, cores: int, memory_mb: int) -> Node:
    """What a pilot has of a node."""
    memory_mb = memory_mb or node.memory_mb * cores // node.cores
    return replace(node, cores=cores, memory_mb=memory_mb, gpus=0, busy_cores=0)


def _length(lane: Lane, batch: Batch) -> float | None:
    wall_time = lane.demand.wall_time
    if (
        lane.usual_seconds is None
        and wall_time
        and wall_time <= batch.settings.packing.short_seconds
    ):
        return wall_time
    return lane.usual_seconds


def _unit(batch: Batch, node: Node) -> int:
    """The cores in one of the units that pilots are counted in."""
    sizes = {"cores": 1, "sockets": max(node.cores // node.sockets, 1), "nodes": node.cores}
    return sizes[batch.settings.packing.unit]
