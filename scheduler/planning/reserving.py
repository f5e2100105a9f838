"""What one pass keeps for tasks that cannot start yet, so that those behind them delay none."""

from functools import cached_property
from itertools import islice

from scheduler.planning.board import MOST_RIVALS, Board
from scheduler.planning.ledger import CAPPED, NO_SEAT
from scheduler.planning.load import Held
from scheduler.planning.options import Fit, narrowest, when_in_service
from scheduler.planning.placement import Share
from scheduler.planning.preemption import Preemption
from scheduler.planning.timeline import Slot
from scheduler.planning.turn import Turn

MOST_RESERVATIONS = 20
MOST_PREEMPTING = 32  # tasks of one lane in one pass
DEADLINE_MARGIN_SECONDS = 60.0
BOTH_KEPT_AGE = 2.0  # until then, a task that lacks a seat keeps no cores, and the reverse


class Reservations:
    def __init__(self, board: Board) -> None:
        self.board, self.timeline = board, board.timeline
        self._served: set[str] = set()  # resources
        self._tries = 0
        self._kept: list[Held] = []
        self._made: dict[Turn, int] = {}  # for how many of its tasks room is being made

    def reserve(self, turn: Turn) -> None:
        """The first that waits for a resource gets room; late ones also, on other nodes."""
        full = len(self._served) >= len(self.board.site.resources)
        if self._tries >= MOST_RESERVATIONS or (full and not turn.late):
            return
        fits = [
            self._unbooked(fit) if fit.resource.key in self._served else fit
            for fit in turn.fits
            if turn.late or fit.resource.key not in self._served
        ]
        fits = [fit for fit in fits if fit.nodes]
        self._tries += bool(fits)
        if found := self._earliest(turn, fits):
            slot, fit = found
            self.timeline.book(fit.resource, turn.kept(fit, slot), turn.seconds, turn.head)
            self._served.add(fit.resource.key)

    def reserve_ahead(self, turn: Turn) -> None:
        """For urgent tasks whose time has yet to come."""
        for _ in range(min(turn.left, MOST_RESERVATIONS - self._tries)):
            self._tries += 1
            if found := self._earliest(turn, turn.fits):
                slot, fit = found
                self.timeline.book(
                    fit.resource, turn.kept(fit, slot), turn.seconds, turn.head, True
                )

    def _unbooked(self, fit: Fit) -> Fit:
        key, booked = fit.resource.key, self.timeline.booked
        return fit._replace(nodes=[node for node in fit.nodes if (key, node.name) not in booked])

    def _earliest(self, turn: Turn, fits: list[Fit]) -> tuple[Slot, Fit] | None:
        slots = (
            (slot, fit)
            for fit in map(narrowest, fits)
            if (
                slot := self.timeline.earliest(
                    fit, turn.lane.demand, turn.seconds, turn.lane.not_before
                )
            )
        )
        return min(slots, key=lambda each: each[0].start, default=None)

    def keep_allowance(self, turn: Turn) -> None:
        """A late task's seat, and its cores under a cap, go to none behind it."""
        person, package = turn.lane.person, turn.lane.demand.package
        seats, code = self.board.site.seats.get(package), turn.why and turn.why[0]
        if not (turn.late or turn.lane.urgent) or seats == 0 or not (seats or person.cap):
            return
        if not ((turn.fits or code == CAPPED) and turn.prospects.options(when_in_service, 0)):
            return
        both = turn.head.age >= BOTH_KEPT_AGE
        held = Held(
            *("", (Share("", turn.fewest if both or code != NO_SEAT else 0),), person.id),
            count=self._made.get(turn) or 1,
            ahead_seconds=0,
            team=turn.whose[1],
            package=package if both or code != CAPPED else "",
        )
        self.board.ledger.add(held)
        self._kept.append(held)

    def preempt(self, turn: Turn) -> bool:
        """Whether room is being made for an urgent lane, which could not wait for it."""
        lane = turn.lane
        if not lane.urgent or turn in self._made:
            return False
        self._made[turn] = 0
        if self._can_wait(turn):
            return False
        allowed = self.board.ledger.at_once(lane.demand.package, lane.person, turn.fewest)
        most = min(turn.left, allowed, MOST_PREEMPTING)
        while self._made[turn] < most and self._preemption.make_room(turn):
            self._made[turn] += 1
        if self._made[turn]:
            turn.why = "preempting", "Waiting for other tasks to make room for it."
        return self._made[turn] > 0

    def most_cores(self, turn: Turn) -> int | None:
        """For its next task. Urgent ones share what is free, or the rest would preempt more."""
        board, lane = self.board, turn.lane
        most = board.ledger.allowance(lane.person)
        if not lane.urgent or lane.demand.exclusive or not self._could_preempt:
            return most
        waiting = sum(board.could_run(each) for each in self._urgent)
        if waiting <= 1:
            return most
        least = max((fit.terms.least for fit in turn.prospects.fits), default=1)
        part = max(board.free_cores() // waiting, least)
        return min(part, most or part)

    @cached_property
    def _could_preempt(self) -> bool:
        return any(held.preemptible for held in self.timeline.held)

    @cached_property
    def _urgent(self) -> list[Turn]:
        urgent = (turn for turn in self.board.turns.values() if turn.lane.urgent)
        return list(islice(urgent, MOST_RIVALS))

    def _can_wait(self, turn: Turn) -> bool:
        """Only with a deadline that it would meet, by figures that are known."""
        lane = turn.lane
        longest = lane.estimate.high if lane.estimate else lane.demand.wall_time
        if lane.demand.deadline is None or longest is None:
            return False
        found = self._earliest(turn, turn.fits)
        if found is None or not found[0].known:
            return False
        return (
            found[0].start + longest * turn.left + DEADLINE_MARGIN_SECONDS <= lane.demand.deadline
        )

    @cached_property
    def _preemption(self) -> Preemption:
        return Preemption(self.timeline)

    def end(self) -> list[Held]:
        """Gives the attempts that are to be preempted."""
        for held in self._kept:
            self.board.ledger.add(held, -1)
        return self._preemption.chosen if self._made else []
