"""From the cells of a column to values of the type that its schema names."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import cache, cached_property
from typing import Any

from scheduler.problems import check_storable, refuse
from scheduler.sheets.grids import Cell, Special
from scheduler.sheets.numerals import decimal_marks, numeral

# In the order in which they are tried.
WANTED = {
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": 'a JSON list, such as [1, "a"]',
    "object": 'a JSON mapping, such as {"a": 1}',
    "string": "text",
}
TYPES = {int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}
YES = "true yes y on 1 wahr ja vrai oui verdadero verdadeiro vero waar sí si"
NO = "false no n off 0 falsch nein faux non falso onwaar nee"
BOOLEANS = dict.fromkeys(YES.split(), True) | dict.fromkeys(NO.split(), False)
DATE_FORMATS = ("date", "date-time", "time", "duration")
ERROR = re.compile(
    r"#(?:DIV/0!|N/A|NV|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!|WERT!|BEZUG!|ZAHL!|#{3,})"
    r"|(?:Err|Fehler):5\d\d"
)
# 007 and 100,200,300 are more likely a code and a list than numbers.
CODE = re.compile(r"[+-]?0[0-9].*|[0-9]+([.,])[0-9]+(?:\1[0-9]+)+")
MOST_EXACT = 2**53


def shown(cell: Cell) -> str:
    """A cell as text. Numbers have the 15 digits that a spreadsheet shows: 0.1 + 0.2 is 0.3."""
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell.is_integer() and abs(cell) < MOST_EXACT else f"{cell:.15g}"
    return cell if isinstance(cell, str) else cell.date or "#ERROR"


class Column:
    """`is_decimal` answers for the whole table where this column does not show its own mark."""

    def __init__(
        self,
        cells: Sequence[Cell],
        schema: Mapping[str, Any],
        is_decimal: Callable[[str], bool | None],
    ) -> None:
        self.cells, self._table_is_decimal = cells, is_decimal
        members = schema.get("enum", ())
        types = schema.get("type") or [TYPES.get(type(each), "string") for each in members]
        types = [types] if isinstance(types, str) else types
        self._types = [each for each in WANTED if each in types] or [_inferred(cells)]
        self._narrow = not types and self._types == ["number"]
        self._readers = [getattr(self, f"_{each}") for each in self._types]
        self._takes_dates = schema.get("format") in DATE_FORMATS
        words = [each for each in members if isinstance(each, str)]
        folded = [each.casefold() for each in words]
        self._members = {each: each for each in words} | {
            key: each for key, each in zip(folded, words, strict=True) if folded.count(key) == 1
        }

    @cached_property
    def marks(self) -> set[str]:
        return decimal_marks(self.cells) if {"integer", "number"} & {*self._types} else set()

    def value(self, cell: Cell) -> Any:
        if cell == "":
            return None
        if isinstance(cell, Special):
            if cell.fault or not self._takes_dates:
                message = (
                    f"The spreadsheet holds this as a date or time ({cell.date}). "
                    "Format the column as text, and type the value again."
                )
                raise refuse("", cell.fault or message)
            return cell.date
        if self._members:
            text = shown(cell)
            if member := self._members.get(text) or self._members.get(text.casefold()):
                return member
        for read in self._readers:
            if (value := read(cell)) is not None:
                return value
        wanted = " or ".join(WANTED[each] for each in self._types)
        raise refuse("", f"Give {wanted}, not {shown(cell)[:100]!r}.")

    def values(self) -> list[Any]:
        """Equal cells are read once, unless their value could be changed in place."""
        read = self.value if {"array", "object"} & {*self._types} else cache(self.value)
        return self._settled([*map(read, self.cells)])

    def _settled(self, values: list[Any]) -> list[Any]:
        """Whole numbers of no stated type are integers: a workbook cannot tell 2 from 2.0."""
        if self._narrow and all(each is None or each.is_integer() for each in values):
            whole = [self._integer(shown(cell)) for cell in self.cells]
            return whole if whole.count(None) == values.count(None) else values
        return values

    def _is_decimal(self, mark: str) -> bool | None:
        if not self.marks:
            return self._table_is_decimal(mark)
        return mark in self.marks if len(self.marks) == 1 else None

    def _numeral(self, text: str) -> str | None:
        if "string" in self._types and CODE.fullmatch(text):
            return None
        return numeral(text, self._is_decimal)

    def _integer(self, cell: str | float) -> int | None:
        if isinstance(cell, float):
            return int(text) if (text := shown(cell)).lstrip("-").isdigit() else None
        if (written := self._numeral(cell)) is None:
            return None
        if written.lstrip("+-").isdigit():
            return int(written)
        exact = Decimal(written)
        return int(exact) if abs(exact) < MOST_EXACT and exact == int(exact) else None

    def _number(self, cell: str | float) -> float | None:
        written = shown(cell) if isinstance(cell, float) else self._numeral(cell)
        return value if written is not None and math.isfinite(value := float(written)) else None

    def _boolean(self, cell: str | float) -> bool | None:
        return BOOLEANS.get(shown(cell).casefold())

    def _array(self, cell: str | float) -> Any:
        return _json(cell, list)

    def _object(self, cell: str | float) -> Any:
        return _json(cell, dict)

    def _string(self, cell: str | float) -> str:
        if ERROR.fullmatch(text := shown(cell)):
            raise refuse("", f"The spreadsheet saved the error {text[:20]} here. Correct it.")
        return text


def _inferred(cells: Sequence[Cell]) -> str:
    """One slip among decimals is refused. As text, 1,10 would reach a program with its comma."""
    texts = [shown(each) for each in cells if each != "" and not isinstance(each, Special)]
    numbers = [each for each in texts if not CODE.fullmatch(each) and numeral(each, lambda _: True)]
    mostly = 2 * len(numbers) >= len(texts) and any("." in each for each in numbers)
    slip = mostly or any("," in each for each in numbers)
    return "number" if slip or len(numbers) == len(texts) else "string"


def _json(cell: str | float, kind: type) -> Any:
    try:
        value = json.loads(shown(cell))
    except (ValueError, RecursionError):
        return None
    if not isinstance(value, kind):
        return None
    check_storable(value)
    return value
