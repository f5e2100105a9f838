"""What waits and what runs. The server sets it up for each pass; simulated time keeps it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from copy import deepcopy
from itertools import islice
from typing import NamedTuple

from scheduler.planning.ledger import Ledger
from scheduler.planning.load import Held
from scheduler.planning.pace import Pace
from scheduler.planning.policy import Head, Policy
from scheduler.planning.site import Lane, Site
from scheduler.planning.timeline import Timeline
from scheduler.planning.turn import Turn

MOST_RIVALS = 50  # lanes whose tasks are counted, to tell how full the queue is
LEAVING_SECONDS = 5.0  # for an attempt that has been told to stop


class Past(NamedTuple):
    """What the planner remembers of the work that has ended."""

    used: Sequence[tuple[int, int, float, float]] = ()  # person, team, core-seconds, and as of when
    pace: Pace | None = None


NO_PAST = Past()


class Board:
    def __init__(
        self,
        site: Site,
        lanes: Iterable[Lane] = (),
        held: Iterable[Held] = (),
        past: Past = NO_PAST,
        policy: Policy | None = None,
    ) -> None:
        self.site, self.policy = site, policy or Policy()
        self.pace = deepcopy(past.pace) or Pace()
        self.capacity = site.capacity
        self.timeline, self.ledger = Timeline(self.policy, self.end_of), Ledger(site.seats)
        self.room = Counter({r.name: r.batch.room for r in site.resources if r.batch})  # for jobs
        self.turns: dict[int, Turn] = {}  # by lane
        self.ahead: list[Held] = []
        for lane in lanes:
            self.enter(lane)
        for each in held:
            self.hold(each)
        for use in sorted(past.used, key=lambda use: -use[-1]):
            self.ledger.charge(*use)

    def turn_of(self, lane: Lane) -> Turn:
        return Turn(lane, self)

    def enter(self, lane: Lane) -> Turn:
        turn = self.turn_of(lane)
        if turn.task is not None:
            self.turns[lane.id] = turn
        return turn

    def hold(self, held: Held, head: Head | None = None) -> None:
        self.ledger.add(held)
        if held.ahead_seconds is None:
            self.timeline.add(held, head)
        else:
            self.ahead.append(held)

    def release(self, held: Held) -> None:
        self.ledger.add(held, -1)
        self.timeline.remove(held)

    def free_cores(self) -> int:
        return sum(map(self.timeline.load.cores, self.site.resources))

    def end_of(self, held: Held, now: float) -> float:
        if held.leaving:
            return now + LEAVING_SECONDS
        estimate = held.estimate or self.policy.guess(held.wall_time, self.pace)
        return held.began + self.policy.length(estimate, held.wall_time, max(now - held.began, 0))

    def crowding(self, turn: Turn) -> float:
        """The other tasks that wait for the same resources, for each of their cores."""
        if turn.lane.urgent:
            return 0
        cores = {fit.resource.name: fit.resource.capacity for fit in turn.prospects.fits}
        if turn.rivals is None:
            turn.rivals = [
                other
                for other in islice(self.turns.values(), MOST_RIVALS)
                if other is not turn and other.lane.priority >= turn.lane.priority
                if any(fit.resource.name in cores for fit in other.prospects.fits)
            ]
        uncounted = max(len(self.turns) - MOST_RIVALS, 0)
        waiting = sum(map(self.could_run, (turn, *turn.rivals))) + uncounted
        return max(waiting - 1, 0) / max(sum(cores.values()), 1)

    def could_run(self, turn: Turn) -> int:
        """Tasks that wait for a seat gain nothing from free cores."""
        package = turn.lane.demand.package
        if package not in self.site.seats:
            return turn.left
        return max(min(turn.left, self.site.seats[package] - self.ledger.taken[package]), 0)
