"""A step's rows: the columns of an axis go side by side, and axes are crossed."""

import math
from collections.abc import Sequence
from typing import Any, TypedDict

Row = dict[str, Any]


class Axis(TypedDict):
    """A column's key is a field of the task, such as `cores`, `params.x` or `inputs.geometry`."""

    columns: dict[str, list[Any]]
    field: str  # where the request has it
    lines: list[int]  # for a table: each row's number in it


def length(axis: Axis) -> int:
    return len(next(iter(axis["columns"].values())))


def size(axes: Sequence[Axis]) -> int:
    return math.prod(map(length, axes))


def positions(axes: Sequence[Axis], index: int) -> list[int]:
    """Of the row with this number, from 1. The last axis varies fastest."""
    rest, found = index - 1, []
    for axis in reversed(axes):
        rest, position = divmod(rest, length(axis))
        found.append(position)
    return found[::-1]


def row(axes: Sequence[Axis], index: int) -> Row:
    """Without its empty cells."""
    return {
        key: values[position]
        for axis, position in zip(axes, positions(axes, index), strict=True)
        for key, values in axis["columns"].items()
        if values[position] is not None
    }


def place(axis: Axis, key: str, position: int) -> str:
    """Where a value stands, as its user would look for it."""
    name = key.partition(".")[2] or key
    if axis["lines"]:
        return f"{axis['field']}.row {axis['lines'][position]}, column {name}"
    return f"{axis['field']}.{name}.{position}"
