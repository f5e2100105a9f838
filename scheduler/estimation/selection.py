"""Chooses the traits that a model is given, and the runs that it should not believe."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from scheduler.estimation.columns import Column, Floats, Name, Own, Values, describe, values_of
from scheduler.estimation.runs import Case
from scheduler.estimation.stepwise import Term, pursue

MOST_CANDIDATES = 256
MOST_TERMS = 1200
MOST_TRAITS = 12
MOST_LEVELS_IN_ALL = 64


@dataclass(frozen=True)
class Selection:
    columns: tuple[Column, ...]
    odd: NDArray[np.bool_]  # far from the other runs
    wild: NDArray[np.bool_]  # so far that they are left out


def select(cases: Sequence[Case], logs: Floats, own: Sequence[Own]) -> Selection:
    counts = Counter(chain.from_iterable(case.traits for case in cases))
    names: list[Name] = [*own, *(name for name, _ in counts.most_common(MOST_CANDIDATES))]
    values = {name: values_of(cases, name) for name in names}
    columns = {name: describe(name, values[name]) for name in names}
    most = MOST_TERMS // len(names)
    terms = [t for name in names for t in _best(_terms(columns[name], values[name]), logs, most)]
    found = pursue(terms, logs)
    taken = found.taken

    for term in taken:
        levels = dict(columns[term.name].levels)
        if term.number is not None:
            levels = {term.number: 0.0, **levels}
        columns[term.name] = replace(columns[term.name], matters=True, levels=levels)
    shown = [name for name in dict.fromkeys(term.name for term in taken) if name not in own]
    hopeful = dict.fromkeys(terms[index].name for index in np.argsort(-found.evidence))
    spare = [name for name in hopeful if name not in own and name not in shown]
    # A constant costs nothing, and widens the range when it changes at last.
    constant = [n for n in names[len(own) :] if n not in hopeful and len(set(values[n].raw)) == 1]
    kept = [*own, *[*shown, *spare[: len(cases) // 3], *constant][:MOST_TRAITS]]
    return Selection(_within_budget([columns[name] for name in kept]), found.odd, found.wild)


def _terms(column: Column, values: Values) -> list[Term]:
    name, terms = column.name, []
    if column.span:
        offsets = column.positions(values) - column.middle
        # What a trait can explain is not put down to the cores, or to a formula that holds them.
        handicap = 3 if isinstance(name, Own) else 0
        terms += [Term(name, offsets, handicap), Term(name, offsets**2, handicap + 4)]
        counts = Counter(values.numbers[~np.isnan(values.numbers)].tolist())
        if 3 <= len(counts) <= 12 and isinstance(name, str):
            rare = [n for n, count in counts.items() if 2 <= count <= len(offsets) / len(counts)]
            terms += [Term(name, 1.0 * (values.numbers == n), 4, n) for n in rare]
    if len(column.levels) + column.numeric > 1:
        terms += [Term(name, vector.copy(), 0.5) for vector in column.indicators(values)[0].T]
    return terms


def _best(terms: list[Term], logs: Floats, most: int) -> list[Term]:
    """The terms that explain most on their own."""
    if len(terms) <= most:
        return terms
    centred = logs - logs.mean()
    return sorted(terms, key=lambda t: -abs(t.vector @ centred) / (t.vector.std() + 1e-9))[:most]


def _within_budget(columns: Sequence[Column]) -> tuple[Column, ...]:
    left, kept = MOST_LEVELS_IN_ALL, []
    for column in columns:
        levels = dict(islice(column.levels.items(), max(left, 2)))
        left -= len(levels)
        kept.append(replace(column, levels=levels))
    return tuple(kept)
