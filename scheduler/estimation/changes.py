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
    shifts = np.where(np.arange(count) < count - since, change, 0)
    if since < 8:  # so few must agree, or one slow run could pass for a change
        misses = regression.solve(targets + shifts, trust).misses[-since:]
        if np.abs(misses).max() > abs(change) / 2:
            return None
    return shifts
