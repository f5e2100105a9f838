"""Turns one trait of many cases into numbers, whatever its values are."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from scheduler.estimation.runs import Case

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Value = float | str | None  # None when it is missing

MOST_LEVELS = 32
LARGEST = 1e100


class Own(Enum):
    """What every case has besides its traits. No trait's name can be mistaken for these."""

    CORES = "cores"
    MACHINE = "machine"
    FORMULA = "formula"


Name = str | Own


@dataclass(frozen=True)
class Values:
    raw: Sequence[Value]
    numbers: Floats  # NaN where the value is text or missing


def values_of(cases: Sequence[Case], name: Name) -> Values:
    raw: list[Value]
    if name is Own.CORES:
        raw = [max(case.cores, 1) for case in cases]
    elif name is Own.MACHINE:
        raw = [case.machine for case in cases]
    elif name is Own.FORMULA:
        raw = [case.formula for case in cases]
    else:
        raw = [case.traits.get(name) for case in cases]
    # NaN fails both comparisons, and so counts as missing.
    raw = [v if v is None or isinstance(v, str) or -LARGEST < v < LARGEST else None for v in raw]
    numbers = [math.nan if v is None or isinstance(v, str) else v for v in raw]
    return Values(raw, np.array(numbers, dtype=float))


@dataclass(frozen=True)
class Column:
    """A trait's numbers lie on a logarithmic axis, and its other values are levels."""

    name: Name
    unit: float  # with zeros or negative numbers the axis is linear below this; otherwise 0
    low: float  # the span of the axis that was seen; NaN without numbers
    high: float
    levels: Mapping[Value, float]  # the share of the runs that had each
    matters: bool = False  # whether its effect has been shown

    @property
    def numeric(self) -> bool:
        return not math.isnan(self.low)

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    @property
    def span(self) -> float:
        return self.high - self.low if self.numeric else 0.0

    def positions(self, values: Values) -> Floats:
        """Where each value lies on the axis. What is not a number lies in the middle."""
        found = _on_axis(values.numbers, self.unit)
        found[np.isneginf(found)] = self.low - 1
        found[np.isnan(found)] = self.middle
        return found

    def indicators(self, values: Values) -> tuple[Floats, NDArray[np.bool_]]:
        """A column for each level, and which values are new. Those get the usual mix."""
        new = np.isnan(values.numbers) | (not self.numeric)
        if not self.levels:
            return np.empty((len(new), 0)), new
        places = {level: place for place, level in enumerate(self.levels)}
        codes = np.array([places.get(value, -1) for value in values.raw])
        table = (codes[:, None] == np.arange(len(places))).astype(float)
        new &= codes < 0
        table[new] = list(self.levels.values())
        return table, new


def describe(name: Name, values: Values) -> Column:
    others = np.isnan(values.numbers)
    numbers = values.numbers[~others]
    unit, low, high = 0.0, math.nan, math.nan
    if len(numbers):
        ends = np.array([numbers.min(), numbers.max()])
        if ends[0] <= 0:
            sizes = np.abs(numbers[numbers != 0])
            unit = max(float(sizes.min()), 1 / LARGEST) if len(sizes) else 1.0
        low, high = _on_axis(ends, unit).tolist()
    # Latest first, so that of equally rare values the recent ones are kept.
    counts = Counter(values.raw[row] for row in np.flatnonzero(others)[::-1].tolist())
    singles = sum(count == 1 for count in counts.values())
    are_labels = name is not Own.MACHINE and singles > max(3, len(others) / 2)
    levels = {
        level: count / len(others)
        for level, count in counts.most_common(MOST_LEVELS)
        if count > 1 or not are_labels
    }
    return Column(name, unit, low, high, levels)


def _on_axis(numbers: Floats, unit: float) -> Floats:
    if unit:
        return np.arcsinh(numbers / unit)
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(numbers, 0))
