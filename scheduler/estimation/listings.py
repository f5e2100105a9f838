"""Splits what `sacct` prints into cells: with -P, -p or --delimiter, or in fixed widths."""

import csv
import re
from collections.abc import Collection, Iterator
from itertools import islice

from scheduler.problems import refuse
from scheduler.sheets.reading import HEAD_ROWS

SEPARATORS = "|\t;,"
OF_A_TABLE = {"package", "seconds", "cores", "machine"}
DASHES = re.compile(r"[ -]*--[ -]*")

Line = tuple[int, str]
Record = tuple[int, dict[str, str]]  # its line, and its cells by their headers in lower case


def records(text: str, known: Collection[str]) -> Iterator[Record] | None:
    """None unless a line near the top is a header with some of the `known` fields."""
    every = enumerate(re.split(r"\r\n?|\n", text), 1)
    lines = ((number, line) for number, line in every if line.strip(SEPARATORS + " "))
    for number, line in islice(lines, HEAD_ROWS):
        words = set(re.findall(r"\w+", line.lower()))
        if len(words.intersection(known)) > 1 and not words & OF_A_TABLE and "sacct" not in words:
            separator = max(SEPARATORS, key=line.count)
            if separator in line:
                return _separated(line, lines, separator)
            return _fixed((number, line), lines)
    return None


def _separated(header: str, lines: Iterator[Line], separator: str) -> Iterator[Record]:
    def split(line: str) -> list[str]:
        # sacct quotes nothing, but a spreadsheet that saved its output does.
        if '"' in line and (separator != "|" or header.startswith('"')):
            if len(line) < csv.field_size_limit():
                return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        return line.split(separator)

    names = [name.strip().lower() for name in split(header)]
    for number, line in lines:
        if line.lstrip("\ufeff") == header:  # of the next dump in the same file
            continue
        cells = split(line)
        if (more := len(cells) - len(names)) > 0 and "jobname" in names:
            start = names.index("jobname")
            cells[start : start + more + 1] = [separator.join(cells[start : start + more + 1])]
        if len(cells) != len(names):
            message = (
                f"The header has {len(names)} fields, but this line has {len(cells)}. "
                "Mend or remove it."
            )
            raise refuse(f"line {number}", message)
        yield number, dict(zip(names, map(str.strip, cells), strict=True))


def _fixed(header: Line, lines: Iterator[Line]) -> Iterator[Record]:
    number, titles = header
    _, dashes = next(lines, header)
    if not DASHES.fullmatch(dashes):
        message = "The line of dashes under this header is missing. Run sacct with --parsable2."
        raise refuse(f"line {number}", message)
    spans = [match.span() for match in re.finditer("-+", dashes)]
    names = titles.lower().split()
    if len(names) != len(spans):
        raise refuse(f"line {number}", "This header does not fit the dashes under it.")
    for number, line in lines:
        if line.split() != titles.split() and not DASHES.fullmatch(line):
            yield number, dict(zip(names, _cut(line, spans), strict=True))


def _cut(line: str, spans: list[tuple[int, int]]) -> Iterator[str]:
    """A number or a time that is too wide for its column pushes the rest of the line right."""
    if not line.isascii():  # widths count bytes
        line = line.encode().decode("latin-1")
    shift = 0
    for start, end in spans:
        start += shift
        while line[end + shift : end + shift + 1].strip(" "):
            shift += 1
        cell = line[start : end + shift].strip(" ")
        yield cell if cell.isascii() else cell.encode("latin-1").decode(errors="replace")
