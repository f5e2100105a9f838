"""When tasks should start and end, if all goes as estimated and nothing else arrives."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from statistics import fmean

from scheduler.planning.board import Board
from scheduler.planning.estimate import Estimate
from scheduler.planning.ledger import Ledger
from scheduler.planning.load import Held
from scheduler.planning.options import Option, when_in_service
from scheduler.planning.simulation import Simulation
from scheduler.planning.site import Demand, Lane, Person
from scheduler.planning.turn import Decision

EXACT_STARTS = 150  # after each so many, twice as many like tasks are taken as one
EFFORT = 60_000  # lanes looked at; a start counts as 20
CLOSE_LOOK = 8  # the effort for a lane where full nodes are no reason to skip it
MOST_TIMED = 200  # lines past the effort; the rest go where the last of their like went


@dataclass(frozen=True)
class Span:
    """Some tasks of a line, that start at even steps."""

    tasks: int
    start: float
    seconds: float  # of each
    option: Option
    known_start: bool  # it waits for nothing that has neither an estimate nor a wall time
    known_seconds: bool
    step: float
    cut: bool  # its wall time should end it first

    @property
    def end(self) -> float:
        return self.start + (self.tasks - 1) * self.step + self.seconds


@dataclass(eq=False)
class Line:
    """A lane's tasks, and what becomes of them."""

    lane: Lane
    tasks: int
    wanted: int = 0  # so many of them are asked about
    ready: float = 0
    after: Sequence["Line"] = ()
    lengths: Sequence[float] = ()  # of its tasks, or of some that stand for all, in their order
    spans: list[Span] = field(default_factory=list)
    started: int = 0
    ended: int = 0

    def seconds(self, estimate: Estimate | None, tasks: int) -> tuple[float, bool, bool]:
        """Of each of the next tasks, from the first's: also if that is known, and if it is cut."""
        wall_time, scale, lengths = self.lane.demand.wall_time, 1.0, self.lengths
        if lengths and lengths[0]:
            first, last = (
                len(lengths) * n // self.tasks for n in (self.started, self.started + tasks)
            )
            scale = fmean(lengths[first : max(last, first + 1)]) / lengths[0]
        cut = bool(estimate and wall_time and estimate.low * scale > wall_time)
        return *_seconds(estimate, wall_time, scale), cut

    def times(self, position: int) -> tuple[float | None, float | None]:
        """Of one task, as far as they can be told. One that is cut off ends at infinity."""
        for span in self.spans:
            if position < span.tasks:
                start = span.start + position * span.step if span.known_start else None
                known = start is not None and span.known_seconds
                return start, inf if span.cut else (start or 0) + span.seconds if known else None
            position -= span.tasks
        return None, None

    @property
    def finish(self) -> float | None:
        known = all(span.known_start and span.known_seconds for span in self.spans)
        if any(span.cut for span in self.spans):
            return inf
        return max(s.end for s in self.spans) if known and self.started == self.tasks else None


def forecast(board: Board, lines: Iterable[Line], now: float, effort: int = EFFORT) -> None:
    """Fills in the lines' spans. The board has what runs, and the lines what waits."""
    _Forecast(board, list(lines), now).run(effort)


class _Forecast(Simulation):
    def __init__(self, board: Board, lines: list[Line], now: float) -> None:
        super().__init__(board, now)
        self.lines, self.starts = lines, 0
        self.known = True
        self._bundles: dict[int, deque[int]] = {}
        self._running: dict[Held, tuple[Line, Span]] = {}
        self._awaited = Counter({line: len(line.after) for line in lines})
        self._followers: dict[Line, list[Line]] = {line: [] for line in lines}
        self._numbers = {line: number for number, line in enumerate(lines)}
        self._open = {line for line in lines if line.wanted}
        for held in board.ahead:  # they are gone in a moment
            board.ledger.add(held, -1)
        for resource in board.site.resources:
            if resource.batch and not resource.batch.put_off:  # the jobs that wait count as running
                board.room[resource.name] += resource.batch.waiting
        for held in board.timeline.held:
            self.run_until(held, expected_end(board, held, now))
        for line in lines:
            for earlier in line.after:
                self._followers[earlier].append(line)
            if not line.after:
                self.at(now if line.lane.urgent else line.ready, partial(self._enter, line))

    def run(self, effort: int) -> None:
        while self._open and self.step():
            turns = self.board.turns.values()
            closely = self.board.room or any(turn.lane.urgent for turn in turns)
            effort -= len(turns) * (CLOSE_LOOK if closely else 1)
            if effort < 20 * self.starts:
                self._extrapolate()
                return

    def _enter(self, line: Line) -> None:
        number = self._numbers[line]
        bundles = self._bundles[number] = deque()
        first, left, made = next(iter(line.lane.tasks)), line.tasks, 0

        def tasks() -> Iterator[int]:
            nonlocal left, made
            while left:
                most = left // (2 * self.board.capacity)
                bundles.append(max(min(1 << self.starts // EXACT_STARTS, most), 1))
                left, made = left - bundles[-1], made + 1
                yield first

        since = min(line.lane.waiting_since, self.now) if line.lane.id else self.now
        lane = replace(
            line.lane, id=number, tasks=tasks(), waiting_since=since, not_before=line.ready
        )
        if line.ready > self.now:
            self.at(line.ready, lambda: None)
        self.board.enter(replace(lane, count=lambda: made + left))

    def started(self, decision: Decision) -> float:
        line, held = self.lines[decision.lane.id], decision.held
        tasks = self._bundles[decision.lane.id].popleft()
        seconds, known, cut = line.seconds(held.estimate, tasks)
        known_start = self.known and not decision.option.blind
        span = Span(tasks, held.began, seconds, decision.option, known_start, known, seconds, cut)
        line.spans.append(span)
        line.started += tasks
        self.starts += 1
        self._running[held] = line, span
        if line.started >= line.wanted:
            self._open.discard(line)
        return span.end

    def ended(self, held: Held) -> None:
        if not (held.estimate or held.wall_time or held.leaving):
            self.known &= not self.board.turns and held not in self._running
        if held not in self._running:
            return
        line, span = self._running.pop(held)
        line.ended += span.tasks
        for follower in self._followers[line] if line.ended == line.tasks else ():
            self._awaited[follower] -= 1
            if not self._awaited[follower]:
                self.at(follower.ready, partial(self._enter, follower))

    def _extrapolate(self) -> None:
        """The rest, line after line, as if the cores that it can use were all its own."""
        turns = self.board.turns
        order = sorted(turns.values(), key=lambda turn: (-turn.lane.priority, turn.head.cost))
        lines = [self.lines[turn.lane.id] for turn in order]
        lines += (line for line in self.lines if self._numbers[line] not in self._bundles)
        free_at, unused = self.now, Ledger(self.board.site.seats)
        for line, option, estimate, capacity in self._places(lines):
            left = line.tasks - line.started
            seconds, known, cut = line.seconds(estimate, left)
            ends = (span.end for earlier in line.after for span in earlier.spans)
            start = max([free_at, line.ready, *ends])
            allowed = unused.at_once(line.lane.demand.package, line.lane.person, option.cores)
            if not (at_once := int(min(max(capacity // option.cores, 1), allowed))):
                continue
            rounds = -(-left // at_once)
            step = (rounds - 1) * seconds / max(left - 1, 1)
            line.spans.append(Span(left, start, seconds, option, self.known, known, step, cut))
            line.started = line.tasks
            free_at += left * seconds * option.cores / self.board.capacity
            self.known &= known

    def _places(self, lines: list[Line]) -> Iterator[tuple[Line, Option, Estimate | None, int]]:
        """Of those that can run: the narrowest option, the time there, and the cores for it."""
        found: dict[tuple[Demand, Person], tuple[list[Option], int]] = {}
        for number, line in enumerate(lines):
            like = line.lane.demand.undated(), line.lane.person
            if timed := number < MOST_TIMED or like not in found:
                prospects = self.board.turn_of(line.lane).prospects
                found[like] = prospects.options(when_in_service, most=0), prospects.capacity
            options, capacity = found[like]
            for option in options[:1]:
                yield (
                    line,
                    option,
                    (option.estimate if timed else None) or line.lane.estimate,
                    capacity,
                )


def expected_end(board: Board, held: Held, now: float) -> float:
    """At its median, until it has outrun that."""
    end = held.began + (_seconds(held.estimate, held.wall_time)[0])
    return end if end > now and not held.leaving else board.end_of(held, now)


def _seconds(
    estimate: Estimate | None, wall_time: float | None, scale: float = 1
) -> tuple[float, bool]:
    """A wall time bounds it. With neither, any figure must do."""
    known = [
        each
        for each in (estimate.seconds * scale if estimate else None, wall_time)
        if each is not None
    ]
    return min(known, default=3600.0), bool(known)
