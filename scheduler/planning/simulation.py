"""The planner in simulated time, for replay and for forecasts."""

import heapq
from collections.abc import Callable
from functools import partial
from itertools import count

from scheduler.planning.board import LEAVING_SECONDS, Board
from scheduler.planning.load import Held
from scheduler.planning.placement import cores_of
from scheduler.planning.planner import MOST_DECISIONS, Pass
from scheduler.planning.turn import Decision


class Simulation:
    """A subclass says how long tasks take, and feeds the board."""

    def __init__(self, board: Board, now: float) -> None:
        self.board, self.now = board, now
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._order = count()

    def started(self, decision: Decision) -> float:
        """Gives the moment of its end."""
        raise NotImplementedError

    def ended(self, held: Held) -> None:
        """Its cores are free again."""

    def at(self, moment: float, event: Callable[[], None]) -> None:
        heapq.heappush(self._events, (moment, next(self._order), event))

    def run_until(self, held: Held, end: float) -> None:
        self.at(end, partial(self._end, held))

    def step(self) -> bool:
        """Go to the next moment at which something happens, and plan. False if there is none."""
        events = self._events
        if not events:
            return False
        self.now = max(events[0][0], self.now)
        while events and events[0][0] <= self.now:
            heapq.heappop(events)[2]()
        if self.board.turns:
            self._plan()
        return True

    def _plan(self) -> None:
        plan = Pass(self.board, self.now, simulated=True).run()
        for decision in plan.decisions:
            self.run_until(decision.held, self.started(decision))
            if decision.request:  # it leaves the batch system's queue
                name = decision.option.resource.name
                self.at(decision.held.began, partial(self.board.room.update, [name]))
        for held in plan.preempted:
            self.board.release(held)
            self.board.hold(leaving := held.told_to_stop())
            self.run_until(leaving, self.now + LEAVING_SECONDS)
        if len(plan.decisions) == MOST_DECISIONS:
            self.at(self.now, lambda: None)

    def _end(self, held: Held) -> None:
        if held in self.board.timeline.held:
            board, cores, seconds = self.board, cores_of(held.shares), max(self.now - held.began, 0)
            board.release(held)
            board.ledger.charge(held.person, held.team, cores * seconds, self.now)
            board.pace.note(held.person, cores, seconds, self.now, board.capacity)
            self.ended(held)
