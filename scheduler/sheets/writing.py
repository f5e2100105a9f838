"""Write rows as CSV or xlsx, so that a spreadsheet shows them and runs nothing."""

import datetime
import json
import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, BinaryIO

from scheduler.problems import refuse

CHUNK = 64 * 1024
SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
CELL_CHARACTERS = 32_767
MOST_EXACT = 10**15  # a spreadsheet keeps 15 digits
MOST_FLOAT = 1e308

FORMULA = re.compile(r"[\t\r]|[\s\0\ufeff]*[=+\-@＝＋－＠]")
NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
# Spreadsheets also split at semicolons and tabs, which could start a formula inside a text.
NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
# XlsxWriter escapes only the first code in _x0041_x0042_, so such text goes in pieces.
OVERLAPPING = re.compile(r"_x[0-9a-fA-F]{4}_x")


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    chunk = bytearray()
    for row in chain([header], rows):
        line = ",".join(map(_csv_cell, row)) or '""'
        chunk += f"{line}\r\n".encode(errors="backslashreplace")
        if len(chunk) >= CHUNK:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)


def as_xlsx(
    header: Sequence[str], rows: Iterable[Sequence[Any]], target: BinaryIO, scratch: str
) -> None:
    from xlsxwriter import Workbook

    if len(header) > SHEET_COLUMNS:
        raise refuse("", f"A sheet holds {SHEET_COLUMNS:,} columns. Ask for CSV.", "too_large")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        book = Workbook(target, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        bold = book.add_format({"bold": True})

        def new_sheet() -> Any:
            number = len(book.worksheets()) + 1
            sheet = book.add_worksheet("Results" if number == 1 else f"Results {number}")
            sheet.freeze_panes(1, 0)
            for column, name in enumerate(header):
                sheet.set_column(column, column, min(max(len(name) + 2, 12), 40))
                _write_text(sheet, 0, column, name, bold)
            return sheet

        sheet, line = new_sheet(), 0
        for row in rows:
            line += 1
            if line == SHEET_ROWS:
                sheet, line = new_sheet(), 1
            for column, value in enumerate(row):
                _write(sheet, line, column, value)
        book.close()


def _text(value: Any) -> str:
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, datetime.date):
        return value.isoformat()
    return "" if value is None else str(value)


def _csv_cell(value: Any) -> str:
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return repr(value)
    text = _text(value)
    if FORMULA.match(text) and not NEGATIVE.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text


def _write(sheet: Any, line: int, column: int, value: Any) -> None:
    most = MOST_EXACT if isinstance(value, int) else MOST_FLOAT
    if isinstance(value, bool):
        sheet.write_boolean(line, column, value)
    elif isinstance(value, int | float) and abs(value) < most:
        sheet.write_number(line, column, value)
    elif text := _text(value):
        _write_text(sheet, line, column, text)


def _write_text(sheet: Any, line: int, column: int, text: str, *style: Any) -> None:
    text = text.encode(errors="backslashreplace").decode()
    if len(units := text.encode("utf-16-le")) > 2 * CELL_CHARACTERS:
        note = f"… [cut from {len(text):,} characters; the CSV has all]"
        text = units[: 2 * (CELL_CHARACTERS - len(note))].decode("utf-16-le", "ignore") + note
    if OVERLAPPING.search(text):
        sheet.write_rich_string(line, column, *re.findall("[^_]*_|[^_]+", text), *style)
    else:
        sheet.write_string(line, column, text, *style)
