"""A lane in the course of a pass, and what the pass decides."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from providers.batch.dialect import Request
from scheduler.planning.load import Held, Load
from scheduler.planning.options import Fit, Free, Option, Prospects
from scheduler.planning.packing import NewPilot, Packer, Pool
from scheduler.planning.placement import Share
from scheduler.planning.policy import Head
from scheduler.planning.site import Lane, Node, Resource, Site
from scheduler.planning.timeline import Slot
from scheduler.planning.waits import Why
from scheduler.planning.widths import Widths

if TYPE_CHECKING:
    from scheduler.planning.board import Board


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
    def __init__(self, lane: Lane, board: "Board") -> None:
        self._board, self._site = board, board.site
        self._rest: Iterator[int] = iter(lane.tasks)
        self.task = next(self._rest, None)  # its first
        self.since, self.served_at = lane.waiting_since, lane.served_at
        self.least = max(lane.demand.min_cores, lane.demand.nodes or 1)
        self.whose = (lane.person.id, lane.person.team.id if lane.person.team else 0)
        self.placed = 0
        self.booked: Sequence[Option] = ()  # later, better places that are kept for its tasks
        self.why: Why | None = None
        self.rivals: list[Turn] | None = None
        self.avoiding: tuple[str, ...] = ()
        self.pools: dict[str, Pool] = {}
        self.in_pilots: Prospects | None = None
        self.renew(lane)

    def renew(self, lane: Lane) -> None:
        """Take on the same lane with another estimate."""
        self.lane, policy, wall_time = lane, self._board.policy, lane.demand.wall_time
        estimate = lane.estimate or policy.guess(wall_time, self._board.pace)
        cost = policy.cost(self.least, estimate)
        self.head = Head(self.least, wall_time, estimate, not lane.estimate, lane.priority, cost)
        self.path = lane.workflow and lane.after_seconds + estimate.seconds

    @property
    def late(self) -> bool:
        return self.head.age >= 1

    @property
    def seconds(self) -> float:
        return self.head.estimate.seconds

    def advance(self, now: float) -> None:
        self.task, self.served_at = next(self._rest, None), now
        self.placed += 1

    @property
    def left(self) -> int:
        """The tasks that still wait."""
        return 0 if self.task is None else max(self.lane.count() - self.placed, 1)

    def head_on(self, option: Option) -> Head:
        if option.estimate is None:
            return (
                self.head if option.cores == self.least else replace(self.head, cores=option.cores)
            )
        return replace(self.head, cores=option.cores, estimate=option.estimate, guessed=False)

    @cached_property
    def prospects(self) -> Prospects:
        lane = self.lane
        expected = lane.usual_seconds and 2 * lane.usual_seconds + 60
        widths = lane.timing and Widths(
            lane.timing, lambda: self._board.crowding(self), bool(lane.workflow)
        )
        return Prospects(self._site, lane.demand, lane.person, expected, widths, lane.input_mb)

    @cached_property
    def is_rigid(self) -> bool:
        """Whether its estimate holds wherever it goes."""
        fits = self.prospects.fits
        return len(fits) == 1 and fits[0].terms.least == fits[0].terms.most

    @cached_property
    def fewest(self) -> int:
        """The cores that it needs under a cap: a rule, or a whole node, may exceed its least."""
        if not ((cap := self.lane.person.cap) and self.prospects.fits):
            return self.least
        return bisect_left(range(cap), True, key=lambda most: bool(self.prospects.within(most)))

    @property
    def fits(self) -> list[Fit]:
        """Where the planner itself says when a task starts, and no cap keeps it out."""
        most = self._board.ledger.allowance(self.lane.person)
        packed = self.in_pilots.within(most) if self.in_pilots else ()
        fits = (*packed, *self.prospects.within(most))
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
            task=self.task or 0,
            began=now + option.delay,
            estimate=option.estimate or lane.estimate,
            wall_time=lane.demand.wall_time,
            priority=lane.priority,
            preemptible=lane.demand.preemptible,
        )
