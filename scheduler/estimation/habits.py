"""Run times foretold from nothing but the person, the cores and the requested time."""

import math
from collections import deque
from collections.abc import Hashable

from scheduler.planning.estimate import INSTANT, MOMENT, Estimate

RECENT_RUNS = 32  # of each person; twice as many foretell only a little better
MOST_PEOPLE = 5000  # those who ran last
MOST_SITE_RUNS = 256  # then the counts of a kind of request are halved, so that they follow change
SITE_WEIGHT = 0.5  # everyone's like requests count about half as much as one's own last run
GUESS_RUNS = 10  # a guess from the request alone counts as this many of the site's runs
UNLIKE = 0.5  # another request or width halves a run's weight, however near it is
FADING = 1.6  # a run weighs 1 / (this + the like runs since)
FRESH_SECONDS = 3600  # what has just crashed will probably crash again
STALE_WEIGHT = 0.75  # against 1.75 for a run that has just ended
CRASH_SECONDS = 180  # a run this short says nothing about the part of a request that gets used
LAST_BIN = 50  # bins are half an octave wide, and this one begins at nine months

Bins = dict[int, tuple[float, float]]  # weight, and weight times seconds


class Habits:
    """Weighs a person's recent runs by likeness and age, and adds the site's like requests."""

    def __init__(self) -> None:
        self._people: dict[Hashable, deque[tuple[int, float | None, float, float]]] = {}
        self._site: dict[tuple[int, int], Bins] = {}

    def learn(
        self, person: Hashable, cores: int, wall_time: float | None, seconds: float, at: float
    ) -> None:
        """Note a run that ended at `at`, in seconds on the clock that `predict` is given."""
        if not 0 <= seconds < math.inf:
            return
        seconds = max(seconds, INSTANT)
        runs = self._people.pop(person, None) or deque(maxlen=RECENT_RUNS)
        runs.appendleft((cores, wall_time, seconds, at))
        self._people[person] = runs
        if len(self._people) > MOST_PEOPLE:
            del self._people[next(iter(self._people))]
        bins = self._site.setdefault(_kind(cores, wall_time), {})
        _add(bins, seconds, 1)
        if _weight(bins) >= MOST_SITE_RUNS:
            bins.update({index: (count / 2, total / 2) for index, (count, total) in bins.items()})

    def predict(
        self, person: Hashable, cores: int, wall_time: float | None, now: float
    ) -> Estimate | None:
        """None when there is neither a request nor a run to go by."""
        site = self._site.get(_kind(cores, wall_time), {})
        runs = self._people.get(person, ())
        if not (site or runs or wall_time):
            return None
        bins = _prior(site, wall_time)
        since = FADING
        for its_cores, its_wall_time, seconds, at in runs:
            likeness = 1.0 if its_cores == cores else _likeness(cores, its_cores)
            if its_wall_time != wall_time:
                if wall_time and its_wall_time:
                    likeness *= _likeness(wall_time, its_wall_time)
                    if seconds > CRASH_SECONDS:
                        seconds *= wall_time / its_wall_time
                    seconds = min(seconds, wall_time)
                else:
                    likeness *= UNLIKE * UNLIKE
            freshness = 1 / math.sqrt(1 + (now - at) / FRESH_SECONDS) if now > at else 1
            _add(bins, seconds, likeness / since * (STALE_WEIGHT + freshness))
            since += likeness
        whole, limit = _weight(bins), wall_time or math.inf
        outcomes = [
            (min(total / weight, limit), weight / whole)
            for _, (weight, total) in sorted(bins.items())
            if weight
        ]
        if runs:
            source = "this person's recent runs"
        else:
            source = "other people's runs of this size" if site else "the requested time"
        return Estimate.of(tuple(outcomes), source)


def _prior(site: Bins, wall_time: float | None) -> Bins:
    """The site's runs, and a guess that any order of magnitude up to the request is as likely."""
    scale = SITE_WEIGHT / (_weight(site) + GUESS_RUNS)
    bins = {index: (count * scale, total * scale) for index, (count, total) in site.items()}
    if wall_time:
        last = _bin(wall_time)
        guesses = range(min(_bin(MOMENT), last), last + 1)
        share = scale * GUESS_RUNS / len(guesses)
        for index in guesses:
            weight, total = bins.get(index, (0, 0))
            bins[index] = weight + share, total + share * 2 ** ((index - 0.5) / 2)
    return bins


def _kind(cores: int, wall_time: float | None) -> tuple[int, int]:
    return cores.bit_length() // 2, (_bin(wall_time) + 1) // 2 if wall_time else -1


def _likeness(one: float, other: float) -> float:
    return UNLIKE * math.sqrt(one / other if one < other else other / one)


def _bin(seconds: float) -> int:
    index = math.frexp(seconds * seconds)[1]
    return 0 if index < 0 else index if index < LAST_BIN else LAST_BIN


def _add(bins: Bins, seconds: float, weight: float) -> None:
    index = _bin(seconds)
    before, total = bins.get(index, (0, 0))
    bins[index] = before + weight, total + weight * seconds


def _weight(bins: Bins) -> float:
    return sum([weight for weight, _ in bins.values()])
