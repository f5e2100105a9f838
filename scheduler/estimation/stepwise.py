"""A stepwise regression that finds the terms that matter and the runs that are outliers.

Each hides the other, so they compete: a step either adds the term that explains most, or sets
aside the one run that explains more.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scheduler.estimation.changes import FEWEST_RUNS
from scheduler.estimation.columns import Floats, Name

MOST_STEPS = 40
ODD = math.log(5)
WILD = math.log(30)
LEAST_NOISE = 0.02
TINY = 1e-6
LOOK_AHEAD_RUNS = 30  # among so few, one outlier can hide a slope


@dataclass(frozen=True)
class Term:
    name: Name
    vector: Floats
    handicap: float = 0  # evidence that it needs beyond that of a plain slope
    number: float | None = None  # set when it marks the runs with one number


@dataclass(frozen=True)
class Findings:
    taken: list[Term]
    evidence: Floats  # for each term, given those that were taken
    odd: NDArray[np.bool_]
    wild: NDArray[np.bool_]


class _Remainder:
    """The targets and the terms, less all that the steps so far explain."""

    def __init__(self, matrix: Floats, targets: Floats) -> None:
        self.matrix, self.targets = matrix.copy(), targets.copy()
        self.basis = np.empty((0, len(targets)))
        self.take(np.ones(len(targets)))

    @property
    def free(self) -> int:
        return len(self.targets) - len(self.basis)

    @property
    def room(self) -> Floats:
        """One less each run's leverage."""
        return np.asarray(1 - (self.basis**2).sum(axis=0))

    def take(self, vector: Floats) -> None:
        vector = vector - (self.basis @ vector) @ self.basis
        vector /= np.linalg.norm(vector)
        self.basis = np.vstack([self.basis, vector])
        self.targets -= (self.targets @ vector) * vector
        self.matrix -= np.outer(self.matrix @ vector, vector)

    def evidence(self, gains: Floats) -> Floats:
        """The logarithm of the likelihood ratio, for taking each gain off the sum of squares."""
        total = self.targets @ self.targets + self.free * LEAST_NOISE**2
        return np.asarray(self.free / 2 * np.log(total / np.maximum(total - gains, TINY)))


def pursue(terms: Sequence[Term], targets: Floats) -> Findings:
    count = len(targets)
    matrix = np.array([term.vector for term in terms]).reshape(len(terms), count)
    handicaps = np.array([term.handicap for term in terms])
    marks_a_number = np.array([term.number is not None for term in terms], dtype=bool)
    slopes = handicaps == 0
    excuses = _excuses(matrix[slopes])
    needed = math.log(max(len({term.name for term in terms}), 1)) + (2 if count > 4 else 0)
    left = _Remainder(matrix, targets)
    taken: list[int] = []
    aside = np.zeros(count, dtype=bool)
    evidence = np.zeros(len(terms))
    for _ in range(min(MOST_STEPS, count - 1)):
        lengths = np.einsum("ij,ij->i", left.matrix, left.matrix).clip(TINY)
        weights = left.matrix @ left.targets / lengths
        gains = weights**2 * lengths
        evidence = left.evidence(gains) - handicaps
        if count <= LOOK_AHEAD_RUNS and left.free > 2:
            after = left.targets - weights[:, None] * left.matrix
            room = left.room - left.matrix**2 / lengths[:, None]
            both = left.evidence(gains + _gains_without(after, room, excuses).max(axis=1))
            evidence[slopes] = np.maximum(evidence, both - math.log(count) - 1)[slopes]
        evidence[(lengths <= TINY) | (marks_a_number & (np.abs(weights) < ODD))] = -np.inf
        best = evidence.max(initial=-np.inf)
        against = left.evidence(_gains_without(left.targets, left.room, excuses)) - 1
        if left.free > 1 and against.max() > max(best, math.log(count)):
            worst = np.arange(count) == against.argmax()
            aside |= worst
            left.take(1.0 * worst)
        elif best > needed:
            taken.append(int(evidence.argmax()))
            left.take(matrix[taken[-1]])
        else:
            break
    odd, wild = _outliers(matrix[taken], targets, aside, excuses)
    return Findings([terms[index] for index in taken], evidence, odd, wild)


def _excuses(slopes: Floats) -> Floats:
    """How far each run lies above all others in some size. There, a slow run is no surprise."""
    excuses = np.zeros(slopes.shape[1])
    for slope in slopes:
        second, first = np.argsort(slope)[-2:]
        excuses[first] = max(excuses[first], slope[first] - slope[second])
    return excuses


def _excess(misses: Floats, excuses: Floats) -> Floats:
    return np.abs(misses) - excuses * (misses > 0)


def _gains_without(residuals: Floats, room: Floats, excuses: Floats) -> Floats:
    """What the sum of squares would lose with each run, if that is odd enough to be set aside."""
    misses = np.where(room > TINY, residuals / room.clip(TINY), 0)
    return np.where(_excess(misses, excuses) > ODD, misses * residuals, 0)


def _outliers(
    taken: Floats, targets: Floats, aside: NDArray[np.bool_], excuses: Floats
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The odd runs and the wild ones. Terms that were taken later may have explained some."""
    if not aside.any():
        return aside, aside
    matrix = np.column_stack([np.ones(len(targets)), taken.T])
    misses = targets - matrix @ np.linalg.lstsq(matrix[~aside], targets[~aside])[0]
    excess = _excess(misses, excuses)
    odd = excess > max(ODD, 7 * float(np.median(np.abs(misses))))
    # The latest runs, if they are all off alike, are a change.
    streak = int(np.cumprod(np.abs(misses - misses[-1])[::-1] < abs(misses[-1]) / 2).sum())
    if streak >= FEWEST_RUNS:
        odd[-streak:] = False
    return odd, odd & (excess > WILD)
