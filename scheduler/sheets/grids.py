"""From the bytes of a file to its filled rows, before any cell has a meaning."""

import csv
import io
import json
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scheduler.problems import refuse, unknown

WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
NO_TEXT = re.compile(r"[\0\x80-\x9f\ufffd]|\A%PDF-")
ONE_COLUMN = "\x1f"  # a separator that no table has
MOST_CELLS = 30_000_000
MOST_SECONDS = 120


@dataclass(frozen=True)
class Special:
    """A cell of a workbook that is a date or time, or has a fault in place of a value."""

    date: str = ""
    fault: str = ""


Cell = str | float | Special
Row = tuple[int, list[Cell]]


def decoded(content: bytes) -> str:
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or NO_TEXT.search(text):
        raise refuse("", "This is no table, or its text is damaged. Save it as xlsx or UTF-8 CSV.")
    return text


def separators(text: str) -> tuple[str, str]:
    """The separators to try, and the text without the line `sep=;`, which Excel hides."""
    if hint := re.match(r'(?i)"?sep=([^"\r\n])"?[,;\t]*(\r\n?|\n)', text):
        return hint[1], text[hint.end() :]
    return ONE_COLUMN + ",;\t|", text


def csv_rows(text: str, separator: str, strict: bool = True) -> Iterator[Row]:
    if text.count(separator) > MOST_CELLS:
        raise refuse("", f"A table has at most {MOST_CELLS:,} cells. Split it.", "too_large")
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 0
    try:
        for line, row in enumerate(reader, 1):
            if row and any(cells := list[Cell](map(str.strip, row))):
                yield line, cells
    except csv.Error:
        if strict:
            message = (
                'A quote (") is not closed where its cell ends, or a cell has more than '
                f'{csv.field_size_limit():,} characters. Inside quotes, write "" for a quote.'
            )
            raise refuse(f"row {line + 1}", message) from None


def workbook_rows(content: bytes, sheet: str, most_rows: int) -> dict[str, list[Row]]:
    """The first filled rows of the sheet that is named, or else of each that is not empty."""
    program = Path(__file__).with_name("unpacking.py")
    command = [sys.executable, "-P", str(program), json.dumps([sheet[:1000], most_rows])]
    try:
        done = subprocess.run(command, input=content, capture_output=True, timeout=MOST_SECONDS)
    except subprocess.TimeoutExpired:
        message = "This workbook takes too long to read. Save the table as CSV."
        raise refuse("", message, "too_large") from None
    if done.returncode > 0:
        raise RuntimeError(f"The workbook reader failed: {done.stderr.decode(errors='replace')}")
    if done.returncode == -signal.SIGABRT or done.stdout == b'"too_large"':
        message = (
            "This workbook is too large once unpacked, or has a stray cell far from the table "
            "(Ctrl+End finds it). Copy the table into a new file, or save it as CSV."
        )
        raise refuse("", message, "too_large")
    if done.returncode or done.stdout == b'"unreadable"':
        message = "This file is no workbook, is damaged or has a password. Save it as xlsx or CSV."
        raise refuse("", message)
    sheets = json.loads(
        done.stdout, object_hook=lambda each: Special(**each) if _is_special(each) else each
    )
    if sheet and all(rows is None for rows in sheets.values()):
        raise refuse("sheet", unknown("sheet", sheet, sheets))
    return {name: rows for name, rows in sheets.items() if rows}


def _is_special(mapping: dict[str, object]) -> bool:
    return any(isinstance(each, str) for each in mapping.values())
