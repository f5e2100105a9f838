"""Notices that all runs since some moment are slower, or faster, than those before it."""

import math

import numpy as np

from scheduler.estimation.columns import Floats
from scheduler.estimation.process import Regression, Solution

FEWEST_RUNS = 3  # on each side of a change
LEAST_CHANGE = math.log(1.25)
LEAST_SCORE = 5.0  # in standard errors; high, since every moment is tried


def lasting_change(
    regression: Regression, solution: Solution, targets: Floats, trust: Floats
) -> Floats | None:
    """What to add to each target to bring it to the present level."""
    count = len(targets)
    if count < 2 * FEWEST_RUNS:
        return None
    # Generalised least squares for a step before each of the latest runs, all at once.
    pulls = np.cumsum(solution.pulls[::-1])
    explained = (np.cumsum(solution.whitened[::-1], axis=0) ** 2).sum(axis=1)
    information = np.maximum(np.cumsum(solution.precisions[::-1]) - explained, 1e-9)
    gains = pulls**2 / information
    since = FEWEST_RUNS + int(gains[FEWEST_RUNS - 1 : count - FEWEST_RUNS].argmax())
    gain, change = gains[since - 1], pulls[since - 1] / information[since - 1]
    scatter = max(float(solution.pulls @ targets - gain) / (count - 2), 0.02)
    if abs(change) < LEAST_CHANGE or gain / scatter < LEAST_SCORE**2:
        return None
    if _lie_apart(regression.points[:-since], regression.points[-since:]):
        return None
    shifts = np.where(np.arange(count) < count - since, change, 0)
    after = regression.solve(targets + shifts, trust)
    streakiness = _streakiness((after.misses * np.sqrt(trust / after.variances))[:-since], since)
    if since < 8:  # so few must all agree, or one slow run could pass for a change
        agreed = np.abs(after.misses[-since:]).max() < abs(change) / 2
    else:  # among batches most runs must gain by it, or only one kind of work has changed
        fewer = slice(-since, None) if 2 * since <= count else slice(-since)
        gained = np.abs(after.misses[fewer]) < np.abs(solution.misses[fewer])
        agreed = streakiness < 2 or gained.mean() > 0.75
    return shifts if agreed and gain / scatter / streakiness > LEAST_SCORE**2 else None


def _lie_apart(older: Floats, newer: Floats) -> bool:
    """Whether a trait tells the two apart, as in a rising sweep. Then it may be the cause."""
    above, below = newer.min(axis=0) > older.max(axis=0), newer.max(axis=0) < older.min(axis=0)
    return bool((above | below).any())


def _streakiness(scores: Floats, length: int) -> float:
    """How much more the sums of runs in a row vary than chance explains.

    People submit batches of like work, and a batch that is slow as a whole is no change.
    """
    length = max(min(length, len(scores) // 8), 1)
    sums = np.convolve(scores, np.ones(length), "valid")
    return max(float(sums.var() / (length * scores.var() + 1e-9)), 1.0)
