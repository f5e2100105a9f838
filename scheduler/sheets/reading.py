"""Read a CSV file or a workbook as typed columns. docs/tables.md has the rules."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from scheduler.problems import MOST_PROBLEMS, Problem, Refused, refuse, unknown
from scheduler.sheets import grids
from scheduler.sheets.cells import Column, shown
from scheduler.sheets.grids import Cell, Row
from scheduler.sheets.numerals import numeral

Schemas = Mapping[str, Mapping[str, Any]]

HEAD_ROWS = 50  # filled rows, among which the header is
HEAD_CHARACTERS = 2**18
MOST_COLUMNS = 16_384
TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|ergebnis):?")


@dataclass
class Table:
    columns: dict[str, list[Any]]
    lines: list[int]


class Names:
    """The columns that are allowed, by any spelling of their headers."""

    def __init__(self, schemas: Schemas) -> None:
        self._alike: dict[str, list[str]] = {}
        for name in schemas:
            self._alike.setdefault(_joined(name).casefold(), []).append(name)

    def meant(self, cell: Cell) -> list[str]:
        text = shown(cell)
        alike = self._alike.get(_joined(text).casefold(), []) if text else []
        exact = [each for each in alike if each == text]
        return exact or [each for each in alike if _joined(each) == _joined(text)] or alike

    def fit(self, row: Row) -> tuple[int, int]:
        """How much a row looks like the header: its known names, then its filled cells."""
        filled = [cell for cell in row[1][:MOST_COLUMNS] if cell != ""]
        return len({name for cell in filled for name in self.meant(cell)[:1]}), len(filled)

    def header(self, rows: Iterable[Row]) -> Row:
        return max(islice(rows, HEAD_ROWS), key=self.fit, default=(0, []))


def read_table(
    content: bytes,
    schemas: Schemas,
    sheet: str = "",
    most_rows: int = 1_000_000,
    others: Mapping[str, Any] | None = None,
) -> Table:
    """`others` is the schema of any column that `schemas` lacks. Without it, those are refused."""
    names, enough = Names(schemas), most_rows + HEAD_ROWS + 1
    if content.startswith(grids.WORKBOOK_MARKS):
        sheets = grids.workbook_rows(content, sheet, enough)
        separator, rows = "", _chosen(sheets, names, others is not None)
    else:
        candidates, text = grids.separators(grids.decoded(content))
        separator = _separator(text[:HEAD_CHARACTERS], candidates, names)
        rows = list(islice(grids.csv_rows(text, separator), enough))
    if not rows:
        raise refuse("", "The table is empty. It needs a header, and a row for each task.")
    header = names.header(rows)
    if others is not None and names.fit(header)[0]:
        more = [shown(cell) for cell in header[1][:MOST_COLUMNS] if not names.meant(cell)]
        schemas = {**schemas, **dict.fromkeys(filter(None, more), others)}
        names = Names(schemas)
    places = _places(header, names, schemas)
    start = rows.index(header)
    body = rows[start + 1 :]
    if len(body) > most_rows:
        raise refuse("", f"The table has more than {most_rows:,} rows. Split it.", "too_large")
    if start and rows[start - 1][0] == header[0] - 1:
        _check_title(rows[start - 1], places, schemas)
    if not body:
        raise refuse("", f"The table has no rows below its header, which is row {header[0]}.")
    _check_shape(header, body, places, separator)
    table = _converted(body, places, schemas, separator)
    _check_total(body[-1], table)
    return table


def _joined(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip("\ufeff\u200b"))


def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


def _separator(head: str, candidates: str, names: Names) -> str:
    def fit(separator: str) -> tuple[int, int]:
        return names.fit(names.header(grids.csv_rows(head, separator, strict=False)))

    return max(candidates, key=fit)


def _chosen(sheets: dict[str, list[Row]], names: Names, any_columns: bool) -> list[Row]:
    if len(sheets) < 2:
        return next(iter(sheets.values()), [])
    fits = {name: names.fit(names.header(rows)) for name, rows in sheets.items()}
    if any_columns:
        return sheets[max(fits, key=lambda name: fits[name][0])]
    fitting = [name for name, (known, filled) in fits.items() if known == filled]
    if len(fitting) != 1:
        cause = "More than one sheet has" if fitting else "No sheet has"
        listed = ", ".join(map(repr, list(sheets)[:20]))
        raise refuse("sheet", f"{cause} a header that fits. Give `sheet`, one of: {listed}.")
    return sheets[fitting[0]]


def _places(header: Row, names: Names, schemas: Schemas) -> dict[str, int]:
    """Where each column is."""
    line, cells = header
    filled = {index: shown(cell) for index, cell in enumerate(cells) if cell != ""}
    if not names.fit(header)[0] and any(numeral(each, lambda _: True) for each in filled.values()):
        some = ", ".join(list(schemas)[:12])
        message = f"The table has no header. Put the columns' names above the values: {some}."
        raise refuse(f"row {line}", message)
    places: dict[str, int] = {}
    problems = []
    for index, text in filled.items():
        field, meant = f"row {line}, column {_letters(index)}", names.meant(text)
        if not meant:
            hint = "A column that only goes into the results must be listed in `labels`."
            message = f"{unknown('column', text, schemas)} {hint}"
            problems.append(Problem(field, message, "unknown_field"))
        elif len(meant) > 1:
            choices = " or ".join(map(repr, meant))
            problems.append(Problem(field, f"{text!r} can mean {choices}. Spell it exactly."))
        elif (first := places.setdefault(meant[0], index)) != index:
            message = f"Column {_letters(first)} is {meant[0]!r} too. Remove one of them."
            problems.append(Problem(field, message))
        if len(problems) == MOST_PROBLEMS:
            break
    if problems:
        raise Refused(*problems)
    return places


def _check_title(row: Row, places: dict[str, int], schemas: Schemas) -> None:
    """Sorting a sheet can put tasks above the header, where they would pass for a title."""
    line, cells = row
    filled = {index for index, cell in enumerate(cells) if cell != ""}
    if not filled <= set(places.values()):
        return
    try:
        values = [
            Column([cells[index]], schemas[name], lambda _: True).value(cells[index])
            for name, index in places.items()
            if index in filled
        ]
    except Refused:
        return
    if len(values) > 1 or not isinstance(values[0], str):
        message = (
            f"This looks like a task, but is above the header in row {line + 1}. "
            "Move it below, or if it is a title, put an empty row under it."
        )
        raise refuse(f"row {line}", message)


def _check_shape(header: Row, body: list[Row], places: dict[str, int], separator: str) -> None:
    width = max(places.values()) + 1
    gaps = sorted(set(range(width)) - set(places.values()))
    even = len({len(cells) for _, cells in body}) == 1
    hint = " A value with a comma in it needs quotes." if separator == "," else ""
    for line, cells in body:
        count = len(cells)
        for index in (*gaps, *range(width, count)) if gaps or count > width else ():
            if index < count and cells[index] != "":
                message = f"{shown(cells[index])[:100]!r} has no header. Name the column, "
                field = f"row {line}, column {_letters(index)}"
                raise refuse(field, f"{message}or remove the value.{hint}")
        if separator and (count < width or (count > len(header[1]) and not even)):
            message = f"The header has {width} cells, but this row has {count}. Make them agree."
            raise refuse(f"row {line}", message + (hint if count > width else ""))
        if cells == header[1] and len(places) > 1:
            raise refuse(f"row {line}", "This row repeats the header. Remove it.")


def _check_total(last: Row, table: Table) -> None:
    if len(table.lines) < 3 or not any(TOTAL.fullmatch(shown(cell)) for cell in last[1]):
        return
    for *values, total in table.columns.values():
        numbers = [each for each in values if type(each) in (int, float) and abs(each) < 1e300]
        if type(total) in (int, float) and 0 < abs(total) < 1e300:
            if math.isclose(sum(numbers), total, rel_tol=1e-6):
                raise refuse(f"row {last[0]}", "This row is a total, and no task. Remove it.")


def _converted(body: list[Row], places: dict[str, int], schemas: Schemas, separator: str) -> Table:
    answers: dict[str, bool | None] = {}

    def is_decimal(mark: str) -> bool | None:
        if mark not in answers:
            marks = set[str]().union(*(each.marks for each in columns.values()))
            # Commas between cells speak for 1.000 as one, but LibreOffice also saves "1,000" so.
            if separator == "," and mark == ".":
                marks.add(".")
            answers[mark] = mark in marks if len(marks) == 1 else None
        return answers[mark]

    columns = {
        name: Column(
            [cells[index] if index < len(cells) else "" for _, cells in body],
            schemas[name],
            is_decimal,
        )
        for name, index in places.items()
    }
    lines = [line for line, _ in body]
    try:
        values = {name: each.values() for name, each in columns.items()}
    except Refused:
        raise Refused(*_problems(columns, lines)) from None
    return Table(values, lines)


def _problems(columns: dict[str, Column], lines: Sequence[int]) -> list[Problem]:
    problems = []
    for index, line in enumerate(lines):
        for name, column in columns.items():
            try:
                column.value(column.cells[index])
            except Refused as refused:
                first = refused.problems[0]
                problems.append(Problem(f"row {line}, column {name}", first.message, first.code))
        if len(problems) >= MOST_PROBLEMS:
            break
    return problems
