"""The matrices that describe cases to a model, and what is believed of them before any run."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from scheduler.estimation.columns import Column, Floats, Name, Own, values_of
from scheduler.estimation.runs import Case

SERIAL_SHARE = 0.176  # by Amdahl's law, two cores are then 1.7 times as fast as one
KNOTS = np.array([-0.3, -0.1, 0.1, 0.3])  # where a power law may bend, in spans from the middle
FARTHEST = 14.0  # a trend is followed to about a million times the sizes seen
DOUBT_OF_A_NEW_VALUE = 0.4  # standard deviations of the logarithm, as are all sizes here
DOUBT_OF_A_SLOPE = 0.15


class Start(Enum):
    """The shape that is assumed until the runs show another."""

    FLAT = "flat"
    AMDAHL = "amdahl"
    FORMULA = "formula"

    def of(self, cases: Sequence[Case]) -> Floats:
        if self is Start.FLAT:
            return np.zeros(len(cases))
        if self is Start.FORMULA:
            return np.log(values_of(cases, Own.FORMULA).numbers)
        return amdahl(values_of(cases, Own.CORES).numbers)


def amdahl(cores: Floats) -> Floats:
    return np.log(SERIAL_SHARE + (1 - SERIAL_SHARE) / cores)


@dataclass(frozen=True)
class Block:
    """Columns of a matrix that share one size, which tuning finds."""

    name: Name | None
    role: str
    usual_size: float
    matrix: Floats


@dataclass(frozen=True)
class Design:
    terms: list[Block]  # the trend is a weighted sum of these
    axes: list[Block]  # cases that are close on these depart from the trend alike
    doubt: Floats  # the variance that comes from leaving what was seen

    def term_matrix(self) -> Floats:
        return np.hstack([block.matrix for block in self.terms])

    def axis_matrix(self) -> Floats:
        return np.hstack([block.matrix for block in self.axes])

    def tree_matrix(self, weights: Floats) -> Floats:
        """The axes, and the trend that the terms' `weights` give.

        Trees never see the cores, or the formula that may hold them: steps would mislead.
        """
        hidden = (Own.CORES, Own.FORMULA)
        shown = [block.name not in hidden for block in self.terms]
        mask = np.repeat(shown, [block.matrix.shape[1] for block in self.terms])
        trend = self.term_matrix() @ (weights[: len(mask)] * mask)
        return np.column_stack([trend, *(b.matrix for b in self.axes if b.name not in hidden)])


def design(columns: Sequence[Column], cases: Sequence[Case]) -> Design:
    made = Design([Block(None, "level", 10, np.ones((len(cases), 1)))], [], np.zeros(len(cases)))
    for column in columns:
        name, values = column.name, values_of(cases, column.name)
        table, new = column.indicators(values)
        strong = column.matters or name is Own.MACHINE
        settled = len(column.levels) + column.numeric <= 1 and not column.span
        made.doubt[new] += (DOUBT_OF_A_NEW_VALUE if strong or settled else 0.05) ** 2
        if column.levels:
            made.terms.append(Block(name, "levels", 0.7 if strong else 0.1, table))
            made.axes.append(Block(name, "level axis", 0.3 if column.matters else 0.15, table))
        if column.numeric:
            _add_numbers(made, column, column.positions(values))
    return made


def _add_numbers(made: Design, column: Column, positions: Floats) -> None:
    name, span = column.name, column.span
    inside = np.clip(positions, column.low, column.high)
    beyond = np.clip(positions - inside, -FARTHEST, FARTHEST)
    is_cores = name is Own.CORES
    if not span:
        made.doubt[:] += (DOUBT_OF_A_SLOPE * (1.5 if is_cores else 3) * beyond.clip(-4, 4)) ** 2
        return
    offsets = (inside - column.middle)[:, None]
    # Cores and size rise together in real history. Tight beliefs about the cores give what
    # either could explain to the size.
    closeness = 0.5 if is_cores else 0.7 if column.matters else 0.2
    made.axes.append(Block(name, "axis", closeness, offsets / span))
    if not (column.matters or is_cores):
        made.terms.append(Block(name, "faint slope", 0.05, offsets / span))
        return
    made.doubt[:] += (DOUBT_OF_A_SLOPE * beyond) ** 2
    if is_cores:
        # Gains fade beyond the most cores that were tried.
        beyond = np.where(beyond > 0, 1.5 * np.tanh(beyond / 1.5), beyond)
        made.terms.append(Block(name, "amdahl", 0.3, amdahl(np.exp(positions))[:, None]))
    offsets = offsets + beyond[:, None]
    made.terms.append(Block(name, "slope", 0.15 if is_cores else max(1, 0.5 / span), offsets))
    bends = np.hypot(offsets - KNOTS * span, span / 5)
    made.terms.append(Block(name, "bends", 0.03 if is_cores else 0.07, bends))
