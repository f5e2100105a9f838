"""The well-known policies that a replay sets beside the default, and their predictors."""

import math

from scheduler.estimation.habits import Habits
from scheduler.planning.estimate import Estimate
from scheduler.planning.policy import Head, Key, Moment, Policy, Standing
from scheduler.replay.playing import Job, Played, Predictor


class Servers(Predictor):
    """What the server had for a task of its own; otherwise the person's habits."""

    def __init__(self) -> None:
        self._habits = Habits()

    def estimate(self, job: Job, now: float) -> Estimate | None:
        if job.estimate or not job.demand.wall_time:
            return job.estimate
        return self._habits.predict(job.person.id, job.demand.min_cores, job.demand.wall_time, now)

    def learn(self, played: Played, now: float) -> None:
        job = played.job
        self._habits.learn(
            job.person.id, played.option.cores, job.demand.wall_time, played.seconds, now
        )


class Requests(Predictor):
    """Takes the requested time at its word."""

    def estimate(self, job: Job, now: float) -> Estimate | None:
        wall_time = job.demand.wall_time
        return _exactly(wall_time, "the requested time") if wall_time else None


class LastTwo(Requests):
    """The mean of the person's last two runs (Tsafrir, Etsion and Feitelson, 2007)."""

    def __init__(self) -> None:
        self._runs: dict[int, tuple[float, ...]] = {}

    def learn(self, played: Played, now: float) -> None:
        person = played.job.person.id
        self._runs[person] = (*self._runs.get(person, ())[-1:], played.seconds)

    def estimate(self, job: Job, now: float) -> Estimate | None:
        runs = self._runs.get(job.person.id, ())
        if len(runs) < 2:
            return super().estimate(job, now)
        seconds = min(sum(runs) / 2, job.demand.wall_time or math.inf)
        return _exactly(seconds, "this person's last two runs")


class Easy(Policy):
    """First come first served; others may pass if that does not delay the first."""

    renews = False  # a task keeps the estimate that it got, so a lane's tasks must have equal ones

    def age(
        self, head: Head, since: float, served_at: float, standing: Standing, moment: Moment
    ) -> float:
        return 0

    def key(self, head: Head, standing: Standing, moment: Moment) -> Key:
        return 0, 0

    def length(self, estimate: Estimate, wall_time: float | None, elapsed: float) -> float:
        if estimate.seconds > elapsed:
            return estimate.seconds
        return wall_time if wall_time and wall_time > elapsed else 2 * elapsed + 1

    def headroom(self, head: Head, capacity: int) -> int:
        return 0

    def ends_before(self, head: Head, reserved: Head, gap: float) -> bool:
        return not head.guessed and head.estimate.seconds <= gap

    def may_delay(self, head: Head, reserved: Head, gap: float) -> bool:
        return False


class EasyPlusPlus(Easy):
    """EASY on predictions, where the shortest passes first."""

    def passing_key(self, head: Head, key: Key) -> Key:
        return 0, head.estimate.seconds


class FirstComeFirstServed(Easy):
    backfills = False


POLICIES: dict[str, tuple[type[Policy], type[Predictor]]] = {
    "default": (Policy, Servers),
    "fcfs": (FirstComeFirstServed, Requests),
    "easy": (Easy, Requests),
    "easy++": (EasyPlusPlus, LastTwo),
}


def _exactly(seconds: float, source: str) -> Estimate:
    return Estimate(seconds, seconds, seconds, source)
