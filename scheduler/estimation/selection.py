"""Finds the traits that matter and the runs that are wild, in one stepwise regression.

Each hides the other, so they compete: a step either adds the term that explains most, or sets
aside the one run that explains more.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from scheduler.estimation.columns import Column, Floats, Name, Own, Values, describe, values_of
from scheduler.estimation.runs import Case

MOST_CANDIDATES = 256
MOST_TRAITS = 12
MOST_LEVELS_IN_ALL = 64
MOST_STEPS = 40
WILD = math.log(30)
SPECIAL = math.log(5)  # a number that is this far off the trend becomes a level of its own
LEAST_NOISE = 0.02


@dataclass(frozen=True)
class Selection:
    columns: tuple[Column, ...]
    wild: NDArray[np.bool_]


@dataclass(frozen=True)
class _Term:
    name: Name
    vector: Floats
    handicap: float = 0  # evidence that it needs beyond that of a plain slope
    number: float | None = None  # set when it marks the runs with one number


def select(cases: Sequence[Case], logs: Floats, own: Sequence[Own]) -> Selection:
    counts = Counter(chain.from_iterable(case.traits for case in cases))
    names: list[Name] = [*own, *(name for name, _ in counts.most_common(MOST_CANDIDATES))]
    values = {name: values_of(cases, name) for name in names}
    columns = {name: describe(name, values[name]) for name in names}
    terms = [term for name in names for term in _terms(columns[name], values[name])]
    reach = _reach([term for term in terms if not term.handicap], len(cases))
    taken, wild, promise = _pursue(terms, logs, reach)

    for term in taken:
        levels = dict(columns[term.name].levels)
        if term.number is not None:
            levels = {term.number: 0.0, **levels}
        columns[term.name] = replace(columns[term.name], matters=True, levels=levels)
    shown = [name for name in dict.fromkeys(term.name for term in taken) if name not in own]
    hopeful = dict.fromkeys(terms[index].name for index in np.argsort(-promise))
    spare = [name for name in hopeful if name not in own and name not in shown]
    # A constant costs nothing, and widens the range when it changes at last.
    constant = [n for n in names[len(own) :] if n not in hopeful and len(set(values[n].raw)) == 1]
    kept = [*own, *[*shown, *spare[: len(cases) // 3], *constant][:MOST_TRAITS]]
    return Selection(_within_budget([columns[name] for name in kept]), wild)


def _terms(column: Column, values: Values) -> list[_Term]:
    name, terms = column.name, []
    if column.span:
        offsets = column.positions(values) - column.middle
        # A slope needs less evidence than anything else, but what size explains is not for cores.
        terms.append(_Term(name, offsets, 3 if name is Own.CORES else 0))
        terms.append(_Term(name, offsets**2, 4))
        counts = Counter(values.numbers[~np.isnan(values.numbers)].tolist())
        if 3 <= len(counts) <= 12 and isinstance(name, str):
            rare = [n for n, count in counts.items() if 2 <= count <= len(offsets) / len(counts)]
            terms += [_Term(name, 1.0 * (values.numbers == n), 4, n) for n in rare]
    if len(column.levels) + column.numeric > 1:
        terms += [_Term(name, vector, 0.5) for vector in column.indicators(values)[0].T]
    return terms


def _reach(slopes: Sequence[_Term], count: int) -> Floats:
    """How far each run lies above all others in some size. There, a surprise is to be expected."""
    reach = np.zeros(count)
    for term in slopes:
        second, first = np.argsort(term.vector)[-2:]
        reach[first] = max(reach[first], term.vector[first] - term.vector[second])
    return reach


def _pursue(
    terms: Sequence[_Term], logs: Floats, reach: Floats
) -> tuple[list[_Term], NDArray[np.bool_], Floats]:
    """The terms that were taken, the wild runs, and the evidence for each term that was left."""
    count = len(logs)
    matrix = np.array([term.vector for term in terms]).reshape(len(terms), count)
    matrix -= matrix.mean(axis=1, keepdims=True)
    handicaps = np.array([term.handicap for term in terms])
    special = np.array([term.number is not None for term in terms], dtype=bool)
    needed = math.log(max(len({term.name for term in terms}), 1)) + (2 if count > 4 else 0)
    basis = np.full((1, count), count**-0.5)
    rest = logs - logs.mean()
    lengths = (matrix**2).sum(axis=1)
    taken: list[int] = []
    aside: list[int] = []
    evidence = np.zeros(len(terms))
    for _ in range(min(MOST_STEPS, count - 1)):
        free = count - len(basis)
        products = matrix @ rest
        weights = products / np.maximum(lengths, 1e-6)
        evidence = _evidence(rest, weights * products, free) - handicaps
        evidence[(lengths < 1e-6) | (special & (np.abs(weights) < SPECIAL))] = -np.inf
        best = evidence.max(initial=-np.inf)

        misses = rest / np.maximum(1 - (basis**2).sum(axis=0), 1e-6)
        gains = np.where(np.abs(misses) > WILD + 2 * reach * (misses > 0), misses * rest, 0)
        worst = int(gains.argmax())
        against = _evidence(rest, gains[worst : worst + 1], free)[0] - 1
        if free > 1 and against > max(best, math.log(count)):
            aside.append(worst)
            vector = 1.0 * (np.arange(count) == worst)
        elif best > needed:
            taken.append(int(evidence.argmax()))
            vector = matrix[taken[-1]]
        else:
            break
        vector = vector - (basis @ vector) @ basis
        vector /= np.linalg.norm(vector)
        basis = np.vstack([basis, vector])
        rest = rest - (rest @ vector) * vector
        lengths = lengths - (matrix @ vector) ** 2
    wild = _still_wild(matrix[taken], logs, aside, reach)
    return [terms[index] for index in taken], wild, evidence


def _evidence(rest: Floats, gains: Floats, free: int) -> Floats:
    """The logarithm of the likelihood ratio, for taking each gain off the sum of squares."""
    total = rest @ rest + free * LEAST_NOISE**2
    return np.asarray(free / 2 * np.log(total / np.maximum(total - gains, 1e-9)))


def _still_wild(taken: Floats, logs: Floats, aside: list[int], reach: Floats) -> NDArray[np.bool_]:
    """Terms that were taken later may explain a run that was set aside."""
    wild = np.zeros(len(logs), dtype=bool)
    if not aside:
        return wild
    wild[aside] = True
    matrix = np.column_stack([np.ones(len(logs)), taken.T])
    misses = logs - matrix @ np.linalg.lstsq(matrix[~wild], logs[~wild])[0]
    wild = np.abs(misses) > np.maximum(
        WILD + 2 * reach * (misses > 0), 7 * np.median(np.abs(misses))
    )
    # Three or more in a row that are off alike are a change, if nothing has come since.
    streak = int(np.cumprod((wild & (np.abs(misses - misses[-1]) < WILD / 2))[::-1]).sum())
    if streak >= 3:
        wild[-streak:] = False
    return wild


def _within_budget(columns: Sequence[Column]) -> tuple[Column, ...]:
    left, kept = MOST_LEVELS_IN_ALL, []
    for column in columns:
        levels = dict(islice(column.levels.items(), max(left, 2)))
        left -= len(levels)
        kept.append(replace(column, levels=levels))
    return tuple(kept)
