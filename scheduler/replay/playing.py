"""Feeds jobs to the planner as they arrive. It learns a run time only when the job has ended."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count
from typing import NamedTuple

from scheduler.planning.board import Board
from scheduler.planning.estimate import Estimate
from scheduler.planning.load import Held
from scheduler.planning.options import Option, Prospects
from scheduler.planning.policy import Policy
from scheduler.planning.simulation import Simulation
from scheduler.planning.site import Demand, Lane, Person, Site, Timing, Way
from scheduler.planning.turn import Decision, Turn


@dataclass(frozen=True)
class Job:
    id: int
    arrival: float
    person: Person
    demand: Demand
    seconds: Callable[[Way], float]
    priority: int = 0
    kind: Hashable = None  # what else tells it from other jobs
    estimate: Estimate | None = None  # that the server had for it


def lasting(seconds: float) -> Callable[[Way], float]:
    return lambda way: seconds


class Played(NamedTuple):
    job: Job
    start: float
    seconds: float
    option: Option


class Predictor:
    """It knows nothing, so the planner goes by wall times."""

    def estimate(self, job: Job, now: float) -> Estimate | None:
        return None

    def timing(self, job: Job) -> Timing | None:
        return None

    def learn(self, played: Played, now: float) -> None:
        """The job has ended."""


def play(site: Site, jobs: Sequence[Job], policy: Policy, predictor: Predictor) -> list[Played]:
    """In the order of their starts. A job that can never run is missing."""
    possible = cache(lambda demand, person: bool(Prospects(site, demand, person).capacity))
    jobs = [job for job in jobs if possible(job.demand, job.person)]  # the others would block fcfs
    replay = _Replay(Board(site, policy=policy), jobs, predictor)
    while replay.step():
        pass
    return replay.played


class _Replay(Simulation):
    def __init__(self, board: Board, jobs: Sequence[Job], predictor: Predictor) -> None:
        self.jobs, self.predictor = sorted(jobs, key=lambda job: (job.arrival, job.id)), predictor
        super().__init__(board, self.jobs[0].arrival if jobs else 0)
        self.played: list[Played] = []
        self._running: dict[Held, Played] = {}
        self._lanes: dict[int, dict[Hashable, tuple[Turn, deque[int]]]] = defaultdict(dict)
        self._ids = count(1)
        if jobs:
            self.at(self.now, partial(self._arrive, 0))

    def _arrive(self, number: int) -> None:
        job, following = self.jobs[number], number + 1
        if following < len(self.jobs):
            self.at(self.jobs[following].arrival, partial(self._arrive, following))
        own, estimate = self._lanes[job.person.id], self.predictor.estimate(job, self.now)
        kept = None if self.board.policy.renews else estimate and estimate.seconds
        key = (job.person, job.demand, job.priority, job.kind, kept)
        if key in own and own[key][0].task is not None:
            own[key][1].append(number)
            return
        behind = deque([number])
        lane = Lane(
            id=next(self._ids),
            demand=job.demand,
            person=job.person,
            tasks=iter(lambda: behind.popleft() if behind else -1, -1),
            priority=job.priority,
            waiting_since=job.arrival,
            count=lambda: turn.placed + len(behind) + 1,
            estimate=estimate,
            timing=self.predictor.timing(job),
        )
        turn: Turn = self.board.enter(lane)
        own[key] = turn, behind

    def started(self, decision: Decision) -> float:
        job, option = self.jobs[decision.task], decision.option
        played = Played(job, self.now, job.seconds(option.way), option)
        self.played.append(played)
        self._running[decision.held] = played
        if (turn := self.board.turns.get(decision.lane.id)) and turn.task is not None:
            turn.since = self.jobs[turn.task].arrival
        return self.now + played.seconds

    def ended(self, held: Held) -> None:
        played = self._running.pop(held)
        self.predictor.learn(played, self.now)
        own = self._lanes[held.person]
        for key, (turn, _) in list(own.items()):
            if turn.task is None:
                del own[key]
            elif self.board.policy.renews:
                estimate = self.predictor.estimate(self.jobs[turn.task], self.now)
                turn.renew(replace(turn.lane, estimate=estimate))
