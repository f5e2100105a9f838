"""The order in which lanes get their turn."""

import heapq
from collections.abc import Iterator

from scheduler.planning.board import Board
from scheduler.planning.turn import Turn

_Entry = tuple[int, int, float, float, int, int, Turn]


class Order:
    """By priority; then those that are overdue; then by size and fair share."""

    def __init__(self, board: Board, now: float) -> None:
        self.board, self.now = board, now
        turns = board.turns.values()
        for turn in turns:
            turn.booked, turn.rivals = 0, None
        board.ledger.waiting(turn.lane.person for turn in turns)
        self._capacity = max(board.capacity, board.ledger.handed.total)
        self._standings: dict[tuple[int, int], float] = {}
        self._round = 0
        self._patience = board.policy.patience()
        leaders: dict[tuple[int, int], Turn] = {}
        for turn in sorted((t for t in turns if t.lane.workflow), key=lambda turn: -turn.path):
            turn.leader = leaders.setdefault((turn.lane.workflow, turn.lane.priority), turn)
        self._heap = list(map(self._entry, turns))
        heapq.heapify(self._heap)

    def __iter__(self) -> Iterator[Turn]:
        while self._heap:
            entry = heapq.heappop(self._heap)
            # Its person may have been given cores since.
            if entry[-2] != self._round and (fresh := self._entry(entry[-1]))[:3] > entry[:3]:
                heapq.heappush(self._heap, fresh)
            else:
                yield entry[-1]

    def served(self, turn: Turn) -> None:
        self._standings.clear()
        self._round += 1
        if turn.head is not None:
            heapq.heappush(self._heap, self._entry(turn))

    def _entry(self, turn: Turn) -> _Entry:
        lane, person = turn.lane, turn.lane.person
        since = max(turn.since, turn.served_at)
        turn.overdue = self.now - since > self._patience
        if lane.urgent:
            tier, key = 0, lane.demand.deadline or turn.since
        elif turn.overdue:
            tier, key = 0, since
        else:
            who = (person.id, person.team.id if person.team else 0)
            if (standing := self._standings.get(who)) is None:
                standing = self._standings[who] = sum(
                    self.board.ledger.standing(person, self._capacity)
                )
            tier, key = 1, self.board.policy.key(turn.leader.size, standing)
        return (
            -lane.priority,
            tier,
            key,
            -turn.path * bool(lane.workflow),
            turn.head or 0,
            self._round,
            turn,
        )
