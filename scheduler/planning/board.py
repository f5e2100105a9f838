"""What waits and what runs. The server sets it up for each pass; simulated time keeps it."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from scheduler.planning.ledger import Ledger
from scheduler.planning.load import Held
from scheduler.planning.policy import Policy
from scheduler.planning.site import Lane, Site
from scheduler.planning.timeline import FOR_EVER, Length, Timeline
from scheduler.planning.turn import Turn

MOST_RIVALS = 50  # lanes whose tasks are counted, to tell how full the queue is
LEAVING_SECONDS = 5.0  # for an attempt that has been told to stop

Use = tuple[int, int, float]  # a person, a team, and their faded core-seconds


class Board:
    def __init__(
        self,
        site: Site,
        lanes: Iterable[Lane] = (),
        held: Iterable[Held] = (),
        used: Iterable[Use] = (),
        now: float = 0,
        policy: Policy | None = None,
    ) -> None:
        self.site, self.policy = site, policy or Policy()
        self.capacity = max(sum(resource.capacity for resource in site.resources), 1)
        self.timeline, self.ledger = Timeline(self.end_of), Ledger(site.seats)
        self.room = Counter({r.name: r.batch.room for r in site.resources if r.batch})  # for jobs
        self.turns: dict[int, Turn] = {}  # by lane
        self.ahead: list[Held] = []
        for lane in lanes:
            self.enter(lane)
        for each in held:
            self.hold(each)
        for use in used:
            self.ledger.charge(*use, now)

    def turn_of(self, lane: Lane) -> Turn:
        return Turn(lane, self.site, self.policy, self._crowding)

    def enter(self, lane: Lane) -> Turn:
        turn = self.turn_of(lane)
        if turn.head is not None:
            self.turns[lane.id] = turn
        return turn

    def hold(self, held: Held, length: Length = FOR_EVER) -> None:
        self.ledger.add(held)
        if held.ahead_seconds is None:
            self.timeline.add(held, length)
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
        elapsed = max(now - held.began, 0)
        return max(held.began, now) + self.policy.remaining(held.estimate, held.wall_time, elapsed)

    def _crowding(self, turn: Turn) -> float:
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
