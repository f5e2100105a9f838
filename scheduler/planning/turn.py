"""A lane in the course of a pass, and what the pass decides."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from providers.batch.dialect import Request
from scheduler.planning.load import Held, Load
from scheduler.planning.options import Fit, Free, Option, Prospects
from scheduler.planning.packing import NewPilot, Packer, Pool
from scheduler.planning.placement import Share
from scheduler.planning.policy import Policy
from scheduler.planning.site import Lane, Node, Resource, Site
from scheduler.planning.timeline import Length, Slot
from scheduler.planning.waits import Why
from scheduler.planning.widths import Widths


@dataclass(frozen=True)
class Decision:
    task: int
    lane: Lane
    option: Option
    held: Held
    request: Request | None = None  # for a job of its own
    needs_seconds: float = 0  # clear of downtime

    @property
    def ahead_seconds(self) -> float | None:
        return self.held.ahead_seconds


@dataclass
class Plan:
    decisions: list[Decision] = field(default_factory=list)
    waits: dict[int, Why] = field(default_factory=dict)  # by lane
    pilots: list[NewPilot] = field(default_factory=list)
    preempted: list[Held] = field(default_factory=list)


class Turn:
    def __init__(
        self, lane: Lane, site: Site, policy: Policy, crowding: Callable[["Turn"], float]
    ) -> None:
        self.lane, self._site, self._policy, self._crowding = lane, site, policy, crowding
        self._rest: Iterator[int] = iter(lane.tasks)
        self.head = next(self._rest, None)
        self.since, self.served_at = lane.waiting_since, lane.served_at
        self.least = max(lane.demand.min_cores, lane.demand.nodes or 1)
        self.leader = self  # of a workflow's lanes, the one on its critical path
        self.placed = 0
        self.booked = 0  # tasks for which a later, better place is kept
        self.why: Why | None = None
        self.overdue = False
        self.rivals: list[Turn] | None = None
        self.avoiding: tuple[str, ...] = ()
        self.pools: dict[str, Pool] = {}
        self.in_pilots: Prospects | None = None
        self.renew(lane)

    def renew(self, lane: Lane) -> None:
        """Take on the same lane with another estimate."""
        self.lane = lane
        self.size = self._policy.size(lane.estimate, lane.demand.wall_time, self.least)
        self.path = lane.after_seconds + (lane.estimate.seconds if lane.estimate else 0)
        self.length = self.length_of(None)

    def advance(self, now: float) -> None:
        self.head, self.served_at = next(self._rest, None), now
        self.placed += 1

    @property
    def left(self) -> int:
        """The tasks that still wait."""
        return 0 if self.head is None else max(self.lane.count() - self.placed, 1)

    def length_of(self, option: Option | None) -> Length:
        estimate, wall_time = (
            (option and option.estimate) or self.lane.estimate,
            self.lane.demand.wall_time,
        )
        return Length(self._policy.length(estimate, wall_time), wall_time or float("inf"))

    @cached_property
    def prospects(self) -> Prospects:
        lane = self.lane
        expected = lane.usual_seconds and 2 * lane.usual_seconds + 60
        widths = lane.timing and Widths(
            lane.timing, lambda: self._crowding(self), bool(lane.workflow)
        )
        return Prospects(self._site, lane.demand, lane.person, expected, widths, lane.input_mb)

    @cached_property
    def is_rigid(self) -> bool:
        """Whether its estimate holds wherever it goes."""
        fits = self.prospects.fits
        return len(fits) == 1 and fits[0].terms.least == fits[0].terms.most

    @property
    def fits(self) -> list[Fit]:
        """Where the planner itself says when a task starts."""
        fits = (*(self.in_pilots.fits if self.in_pilots else ()), *self.prospects.fits)
        return [fit for fit in fits if not (fit.resource.needs_a_job or fit.resource.pause)]

    def meet_pilots(self, packer: Packer) -> None:
        self.pools = packer.pools(self.lane, self.prospects)
        pilots = tuple(packer.places(self.lane, self.pools, self.prospects))
        site = Site(pilots, self._site.limits, self._site.rules)
        self.in_pilots = self.prospects.on(site) if pilots else None

    def avoids(self, resource: Resource, node: Node) -> bool:
        return bool(self.avoiding) and f"{resource.name}/{node.name}" in self.avoiding

    def options(
        self, free: Free, most: int | None = None, load: Load | None = None
    ) -> list[Option]:
        """A pilot that is there already goes first."""

        def wanted(resource: Resource, node: Node) -> Share:
            return Share(node.name, 0) if self.avoids(resource, node) else free(resource, node)

        room = wanted if self.avoiding else free
        packed = self.in_pilots.options(room, most, load) if self.in_pilots else []
        return packed or self.prospects.options(room, most, load)

    def kept(self, fit: Fit, slot: Slot) -> Slot:
        """With all that the task would keep from others."""
        if not self.lane.demand.exclusive:
            return slot
        return slot._replace(shares=tuple(self.prospects.option(fit, slot.shares).holds(True)))

    def holding(self, option: Option, now: float, ahead_seconds: float | None = None) -> Held:
        lane, team = self.lane, self.lane.person.team
        return Held(
            *(option.resource.key, tuple(option.holds(lane.demand.exclusive)), lane.person.id),
            ahead_seconds=ahead_seconds,
            team=team.id if team else 0,
            package=lane.demand.package,
            task=self.head or 0,
            began=now + option.delay,
            estimate=option.estimate or lane.estimate,
            wall_time=lane.demand.wall_time,
            priority=lane.priority,
            preemptible=lane.demand.preemptible,
        )
