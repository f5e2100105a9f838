"""Fits a package's model to its runs, falling back to simpler ones rather than failing."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scheduler.estimation.bounds import learn_with_bounds
from scheduler.estimation.columns import LARGEST
from scheduler.estimation.curve import Constant, Curve
from scheduler.estimation.design import Start
from scheduler.estimation.learning import Effort, Lesson
from scheduler.estimation.model import Model, Predictor, has_formula
from scheduler.estimation.novelty import seen_in
from scheduler.estimation.runs import Run

logger = logging.getLogger(__name__)

FEW_RUNS = 20
BRIEF_SECONDS = 1.0
LIGHT = Effort(runs=40, tuning_runs=24, anchors=24, trees=False)
MODEST = Effort(runs=1000, tuning_runs=150, anchors=64, trees=False)
FULL = Effort(runs=4000, tuning_runs=300, anchors=160, trees=True)


def is_light(runs: Sequence[Run]) -> bool:
    """Whether `fit` takes only milliseconds, and imports nothing but numpy."""
    return len(runs) < FEW_RUNS or not any(run.seconds > BRIEF_SECONDS for run in runs)


def fit(runs: Sequence[Run], earlier: Model | None = None) -> Model:
    """Learns from runs, oldest first. The package's earlier model makes it quicker."""
    usable = [run for run in runs if 0 < run.seconds < LARGEST]
    notes = []
    if unusable := len(runs) - len(usable):
        notes.append(f"Left out {_runs(unusable)} whose time was not a positive number.")
    light = is_light(runs)
    if len(runs) < FEW_RUNS:
        earlier = None  # each new run can still overturn everything
    model = _fit_time(usable, [LIGHT] if light else [FULL, LIGHT], earlier, notes)
    memory = _fit_memory(runs, LIGHT if light else MODEST, earlier, notes)
    return replace(
        model, runs=len(runs), notes=tuple(notes), peak_memory=memory, seen=seen_in(usable)
    )


def _fit_time(
    runs: Sequence[Run], efforts: list[Effort], earlier: Model | None, notes: list[str]
) -> Model:
    if not runs:
        guess = Predictor(Constant(0, -5, 5), "a guess, as no run has a usable time")
        return Model(0, "guess", (), guess)
    for effort in efforts:
        sample = _sample(runs, effort.runs)
        lesson = _attempt(sample, Start.AMDAHL, effort, earlier.time if earlier else None)
        if lesson is None:
            notes.append("A model of the time could not be fitted, so a simpler one is used.")
            continue
        method = "Gaussian process and trees" if lesson.curve.blend else "Gaussian process"
        guided = _fit_formula(sample, lesson, effort, earlier, notes)
        if lesson.wild:
            notes.append(f"Left out {_runs(lesson.wild)} whose time was far from all the others.")
        if lesson.changed:
            notes.append("Run times have changed for good, and estimates follow the recent runs.")
        source, above = _source(runs), _only_cut_above(runs)
        by_formula = Predictor(guided, f"{source} and a formula", above) if guided else None
        return Model(len(runs), method, (), Predictor(lesson.curve, source, above), by_formula)
    return Model(len(runs), "median", (), _median(runs))


def _fit_formula(
    runs: Sequence[Run], plain: Lesson, effort: Effort, earlier: Model | None, notes: list[str]
) -> Curve | None:
    """A curve that starts from the formula, unless the runs are predicted better without it."""
    guided = [run for run in runs if has_formula(run.case)]
    if not guided:
        return None
    effort = MODEST if effort is FULL else effort
    guided = guided[-effort.runs :]
    lesson = _attempt(guided, Start.FORMULA, effort, earlier.time_by_formula if earlier else None)
    if lesson is None:
        notes.append("A model could not be fitted to the formula, so the formula is not used.")
        return None
    if len(plain.misses) < 4:
        return lesson.curve
    if len(lesson.misses) < 3:
        return None
    rivals = plain.misses[[has_formula(run.case) for run in runs if not run.cut_short]]
    misses = np.abs([lesson.misses, rivals[-len(lesson.misses) :]])
    with_it, without = np.sqrt(np.fmin(misses, 3)).mean(axis=1) ** 2
    return lesson.curve if with_it <= 1.1 * without + 0.005 else None


def _fit_memory(
    runs: Sequence[Run], effort: Effort, earlier: Model | None, notes: list[str]
) -> Predictor | None:
    measured = [run for run in runs if 0 < run.peak_memory_mb < LARGEST]
    if not measured:
        return None
    sample = [replace(run, seconds=run.peak_memory_mb) for run in _sample(measured, effort.runs)]
    lesson = _attempt(sample, Start.FLAT, effort, earlier.peak_memory if earlier else None)
    if lesson is None:
        notes.append("A model of the memory could not be fitted, so the median is used.")
        return _median(sample)
    if lesson.wild:
        notes.append(f"Left out {_runs(lesson.wild)} whose memory was far from all the others.")
    return Predictor(lesson.curve, _source(measured))


def _attempt(
    runs: Sequence[Run], start: Start, effort: Effort, earlier: Predictor | None
) -> Lesson | None:
    cases = [run.case for run in runs]
    logs = np.log([float(run.seconds) for run in runs])
    cut_short = np.array([run.cut_short for run in runs], dtype=bool)
    try:
        tuning = earlier.curve.tuning if earlier and isinstance(earlier.curve, Curve) else {}
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            return learn_with_bounds(cases, logs, cut_short, start, effort, tuning)
    except Exception:  # whatever went wrong, a cruder estimate is better than none
        logger.exception("A model could not be fitted to %s", _runs(len(runs)))
        return None


def _sample(runs: Sequence[Run], most: int) -> Sequence[Run]:
    """The latest runs, and a quarter drawn from all those before them."""
    if len(runs) <= most:
        return runs
    first_recent = len(runs) - most * 3 // 4
    older = np.random.default_rng(0).choice(first_recent, most // 4, replace=False)
    return [*(runs[row] for row in np.sort(older)), *runs[first_recent:]]


def _median(runs: Sequence[Run]) -> Predictor:
    finished = [run.seconds for run in runs if not run.cut_short]
    logs = np.log(finished or [2 * max(run.seconds for run in runs)])
    low, median, high = np.quantile(logs, [0.1, 0.5, 0.9]).tolist()
    doubt = math.log(2) / len(logs)
    return Predictor(
        Constant(median, low - doubt, high + doubt), f"the median of {_runs(len(runs))}"
    )


def _only_cut_above(runs: Sequence[Run]) -> float:
    longest = 1.2 * max((run.seconds for run in runs if not run.cut_short), default=math.inf)
    return longest if any(run.seconds > longest for run in runs) else math.inf


def _source(runs: Sequence[Run]) -> str:
    only_bounds = all(run.cut_short for run in runs)
    return f"learned from {_runs(len(runs))}{' cut short' if only_bounds else ''}"


def _runs(count: int) -> str:
    return "1 run" if count == 1 else f"{count:,} runs"
