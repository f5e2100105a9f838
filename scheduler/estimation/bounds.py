"""Learns from runs that were cut short, whose figures are only lower bounds."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from scheduler.estimation.columns import Floats
from scheduler.estimation.curve import NORMAL_DECILE
from scheduler.estimation.design import Start, design
from scheduler.estimation.learning import Effort, Lesson, Measurements, learn
from scheduler.estimation.runs import Case
from scheduler.estimation.tuning import Tuning

MARGIN = math.log(1.5)  # how much more a run that was cut short is taken to have needed
TRUST_IN_NEWS = 25.0
BEYOND_BOUNDS = 10.0  # the range's upward reach with no finished run: about four times


def learn_with_bounds(
    cases: Sequence[Case],
    logs: Floats,
    cut_short: NDArray[np.bool_],
    start: Start,
    effort: Effort,
    earlier: Tuning,
) -> Lesson:
    """A bound counts only where the finished runs predict less. Misses are of finished runs."""
    given = Measurements(cases, logs + MARGIN * cut_short, np.where(cut_short, 1.0, np.nan))
    if cut_short.all():
        return _above_all(given, start, effort)
    lesson = learn(given.only(np.flatnonzero(~cut_short)), start, effort, earlier)
    if not cut_short.any():
        return lesson
    rows = np.flatnonzero(cut_short)
    bounded = given.only(rows).cases
    counts = ~cut_short
    counts[rows] = lesson.curve.predict(bounded)[0] < logs[rows]
    if not counts[rows].any():
        return lesson
    # Where no finished run has been, the bound is all that is known.
    is_news = design(lesson.curve.columns, bounded).doubt > 0.003
    given.fixed_trust[rows[is_news]] = TRUST_IN_NEWS
    raised = learn(given.only(np.flatnonzero(counts)), start, effort, earlier)
    return replace(raised, misses=raised.misses[~cut_short[counts]])


def _above_all(given: Measurements, start: Start, effort: Effort) -> Lesson:
    """Bounds tell of the limits that people set, not of the shape, so the highest alone counts."""
    highest = np.argsort(given.logs - start.of(given.cases))[-1:]
    curve = learn(given.only(highest), start, effort, {}).curve
    curve = replace(curve, reaches=(0, BEYOND_BOUNDS), doubt=(MARGIN / NORMAL_DECILE) ** 2)
    return Lesson(curve, np.empty(0))
