"""The order in which lanes get their turn: by priority, and then as the policy says."""

import heapq
from collections import defaultdict
from collections.abc import Iterator

from scheduler.planning.board import Board
from scheduler.planning.policy import Key, Moment, Standing
from scheduler.planning.turn import Turn

LONGEST_DRAIN = 14 * 86400.0  # one absurd estimate must not make the site patient for ever
MOST_SIZED = 50  # lanes whose tasks are counted, as each count is a query

_Entry = tuple[int, Key, float, int | None, int, int, Turn]


class Order:
    def __init__(self, board: Board, now: float) -> None:
        self._board, self._policy, ledger = board, board.policy, board.ledger
        self._capacity = max(board.capacity, ledger.handed.total)
        self._standings: dict[tuple[int, int], Standing] = {}
        self._served, self._passing = 0, False
        self._workflows: dict[tuple[int, int], list[Turn]] = defaultdict(list)
        self._keys: dict[tuple[int, int], tuple[Key, float]] = {}  # of workflows, with their ages
        people, wanted = {}, 0
        for turn in board.turns.values():
            turn.booked, turn.rivals = (), None
            people[turn.whose], wanted = turn.lane.person, wanted + turn.least
            if turn.lane.workflow:
                self._workflows[turn.lane.workflow, turn.lane.priority].append(turn)
        ends = board.timeline.ends()
        drain = min(ends[-1][0] - now, LONGEST_DRAIN) if ends else 0
        sized = MOST_SIZED if len(board.turns) > 1 else 0
        waiting = [(t.head, t.left if n < sized else 1) for n, t in enumerate(board.turns.values())]
        patience = self._policy.patience(board.pace, drain, wanted, board.capacity, waiting)
        self._moment = Moment(now, board.capacity, patience, ledger.share_out(people.values()))
        self._heap = list(map(self._entry, board.turns.values()))
        heapq.heapify(self._heap)

    def __iter__(self) -> Iterator[Turn]:
        while self._heap:
            entry = heapq.heappop(self._heap)
            # Its person may have been given cores since.
            if entry[-2] != self._served and (fresh := self._entry(entry[-1]))[:2] > entry[:2]:
                heapq.heappush(self._heap, fresh)
            else:
                yield entry[-1]

    def served(self, turn: Turn) -> None:
        self._standings.clear()
        self._keys.clear()
        self._served += 1
        if turn.task is not None:
            heapq.heappush(self._heap, self._entry(turn))

    def pass_a_reservation(self, most_cores: float) -> None:
        """From here on, only lanes of at most so many cores get a turn, in the passing order."""
        if not self._passing:
            self._passing, passing_key = True, self._policy.passing_key
            self._heap = [
                (entry[0], passing_key(entry[-1].head, entry[1]), *entry[2:])
                for entry in self._heap
                if entry[-1].least <= most_cores
            ]
            heapq.heapify(self._heap)

    def _entry(self, turn: Turn) -> _Entry:
        lane, head, policy = turn.lane, turn.head, self._policy
        if (standing := self._standings.get(turn.whose)) is None:
            standing = self._board.ledger.standing(lane.person, self._capacity, self._moment.now)
            self._standings[turn.whose] = standing
        if lane.workflow:
            key, head.age = self._of_workflow((lane.workflow, lane.priority), standing)
        else:
            head.age = policy.age(head, turn.since, turn.served_at, standing, self._moment)
            key = policy.key(head, standing, self._moment)
        if lane.urgent:
            key = 0, lane.demand.deadline or turn.since
        elif self._passing:
            key = policy.passing_key(head, key)
        # Tasks that are not stored yet have no ids to tell them apart.
        return -lane.priority, key, -turn.path, turn.task, lane.id, self._served, turn

    def _of_workflow(self, workflow: tuple[int, int], standing: Standing) -> tuple[Key, float]:
        """It waits as one, and cannot end before its longest path; so that stands for it."""
        if workflow not in self._keys:
            turns = self._workflows[workflow]
            head = max(turns, key=lambda turn: turn.path).head
            since, served_at = min(t.since for t in turns), max(t.served_at for t in turns)
            head.age = self._policy.age(head, since, served_at, standing, self._moment)
            self._keys[workflow] = self._policy.key(head, standing, self._moment), head.age
        return self._keys[workflow]
