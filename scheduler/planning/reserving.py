"""What one pass keeps for tasks that cannot start yet, so that those behind them delay none."""

from functools import cached_property

from scheduler.planning.board import Board
from scheduler.planning.load import Held
from scheduler.planning.options import Fit, exactly
from scheduler.planning.placement import Share
from scheduler.planning.preemption import Preemption
from scheduler.planning.timeline import Slot
from scheduler.planning.turn import Turn

MOST_RESERVATIONS = 20
MOST_PREEMPTING = 32  # tasks of one lane in one pass
DEADLINE_MARGIN_SECONDS = 60.0


class Reservations:
    def __init__(self, board: Board) -> None:
        self.board, self.timeline = board, board.timeline
        self._served: set[str] = set()  # resources
        self._tries = 0
        self._kept: list[Held] = []
        self._preempted: list[Held] = []
        self._asked: set[Turn] = set()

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

    def _unbooked(self, fit: Fit) -> Fit:
        key, booked = fit.resource.key, self.timeline.booked
        return fit._replace(nodes=[node for node in fit.nodes if (key, node.name) not in booked])

    def _earliest(self, turn: Turn, fits: list[Fit]) -> tuple[Slot, Fit] | None:
        narrow = (fit._replace(terms=exactly(fit.terms, fit.terms.least)) for fit in fits)
        slots = (
            (slot, fit)
            for fit in narrow
            if (slot := self.timeline.earliest(fit, turn.lane.demand, turn.seconds))
        )
        return min(slots, key=lambda each: each[0].start, default=None)

    def keep_allowance(self, turn: Turn) -> None:
        """A late task's seat, and its cores under a cap, go to none behind it."""
        person, package = turn.lane.person, turn.lane.demand.package
        limited = person.max_cores or person.team or package in self.board.site.seats
        if limited and (turn.late or turn.lane.urgent) and turn.fits:
            team = person.team.id if person.team else 0
            held = Held("", (Share("", turn.least),), person.id, 1, 0, team, package)
            self.board.ledger.add(held)
            self._kept.append(held)

    def preempt(self, turn: Turn) -> bool:
        """Whether room is being made for an urgent lane, which could not wait for it."""
        lane = turn.lane
        if not lane.urgent or turn in self._asked:
            return False
        self._asked.add(turn)
        if self._can_wait(turn):
            return False
        allowance = self.board.ledger.allowance(lane.person)
        allowed = MOST_PREEMPTING if allowance is None else allowance // turn.least
        made = 0
        while made < min(
            self.board.could_run(turn), allowed, MOST_PREEMPTING
        ) and self._preemption.make_room(turn):
            made += 1
        self._preempted = self._preemption.chosen
        if made:
            turn.why = "preempting", "Waiting for other tasks to make room for it."
        return made > 0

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
        return self._preempted
