"""Reads past runs from a CSV file or a workbook. docs/estimates.md lists the columns."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any

from providers.batch.clock import clock_seconds
from scheduler.estimation.past import LONGEST_NAME, MOST, MOST_RUNS, Identities, Past, PastRun
from scheduler.problems import MOST_PROBLEMS, Problem, Refused, refuse
from scheduler.sheets.cells import BOOLEANS
from scheduler.sheets.numerals import numeral
from scheduler.sheets.reading import Table, read_table

# Of each list, the first that the table has counts. The others are then parameters.
HEADERS = {
    "package": "package program application app tool software",
    "machine": "machine resource cluster host hostname",
    "cores": "cores cpus ncpus ncores num_cores n_cores nprocs processors threads",
    "seconds": "seconds runtime run_time elapsed duration runtime_s runtime_seconds "
    "elapsed_seconds duration_s time_s secs time",
    "size": "size input_size",
    "method": "method",
    "peak_memory_mb": "peak_memory_mb peak_mb max_memory_mb max_rss_mb",
    "cut_short": "cut_short censored timed_out",
    "user": "user username owner",
    "wall_time": "wall_time walltime time_limit timelimit",
    "wait_seconds": "wait_seconds wait_time queue_seconds queue_time",
    "ended": "ended ended_at end_time end finished finished_at date timestamp",
}
ONLY_WITH_DATES = ("end", "finished", "date", "timestamp")  # else they are parameters
MISSING = frozenset(["na", "n/a", "nan", "null", "none", "-"])
FIRST_EPOCH, LAST_EPOCH = 10**8, 10**10
_ANY = {"type": ["integer", "number", "string"], "format": "date-time"}
_TEXT = {"type": "string"}
_SCHEMAS = {
    header: _TEXT if name in ("package", "machine", "user") else _ANY
    for name, headers in HEADERS.items()
    for header in headers.split()
}


def read_runs(content: bytes, package: str = "", machine: str = "") -> Past:
    """`package` and `machine` fill in for a column or a cell that is missing."""
    table = read_table(content, _SCHEMAS, most_rows=MOST_RUNS, others=_ANY)
    headers = _headers(table)
    for name, given in {"package": package, "cores": "", "machine": machine, "seconds": ""}.items():
        if name not in headers and not given:
            message = f"The table has no column `{name}`. Its columns are: "
            raise refuse("", message + ", ".join(list(table.columns)[:20]) + ".", "required")
    readers: dict[str, Callable[[Any], Any]] = {
        "package": lambda value: _name(value or package),
        "machine": lambda value: _name(value or machine),
        **_READERS,
    }
    own = _read(table, headers, readers)
    renamed = {header: name for name, header in headers.items()}
    others = {
        renamed.get(header, header): _tidied(values, renamed.get(header) == "size")
        for header, values in table.columns.items()
        if renamed.get(header) not in readers
    }
    identities, runs = Identities(), []
    names = sorted(others, key=str.casefold)
    folded = {name: name.casefold() for name in names}
    for line, facts, *cells in zip(table.lines, own, *(others[n] for n in names), strict=True):
        values = {name: cell for name, cell in zip(names, cells, strict=True) if cell is not None}
        run = PastRun(line, "", values=values, **dict(zip(readers, facts, strict=True)))
        run.identity = identities.of(
            *(run.package.lower(), run.machine.lower(), run.cores, run.seconds, str(run.ended)),
            *[(folded[name], value) for name, value in values.items()],
        )
        runs.append(run)
    return Past(runs)


def _headers(table: Table) -> dict[str, str]:
    """The table's own header for each column that has a meaning."""
    found = {}
    for name, headers in HEADERS.items():
        present = [
            each
            for each in headers.split()
            if each in table.columns
            and (each not in ONLY_WITH_DATES or any(map(_is_moment, table.columns[each])))
        ]
        if present:
            found[name] = present[0]
    return found


def _is_moment(value: Any) -> bool:
    if isinstance(value, str):
        return bool(re.search(r"\d[-/.]\d+[-/.]\d|\b20\d\d\b", value))
    return value is not None and FIRST_EPOCH < value < LAST_EPOCH


def _read(
    table: Table, headers: dict[str, str], readers: dict[str, Callable[[Any], Any]]
) -> list[list[Any]]:
    """For each row, what each reader makes of its cell."""
    empty = [None] * len(table.lines)
    columns = [table.columns[headers[name]] if name in headers else empty for name in readers]
    cached = {name: cache(read) for name, read in readers.items()}
    rows, problems = [], []
    for line, *cells in zip(table.lines, *columns, strict=True):
        row = []
        for (name, read), cell in zip(cached.items(), cells, strict=True):
            try:
                row.append(read(cell))
            except ValueError as error:
                said = "" if cell is None else f", not {str(cell)[:100]!r}"
                field = f"row {line}, column {headers.get(name, name)}"
                problems.append(Problem(field, f"Give {error}{said}."))
        if len(problems) >= MOST_PROBLEMS:
            break
        rows.append(row)
    if problems:
        raise Refused(*problems)
    return rows


def _tidied(values: list[Any], is_size: bool) -> list[Any]:
    """Among numbers, NA is a gap and 1,000,000 a number."""
    texts = {each for each in values if isinstance(each, str)}
    if not texts or not (is_size or any(isinstance(each, int | float) for each in values)):
        return values
    meant = {text: _number(text) for text in texts if not _is_missing(text)}
    if None in meant.values():
        return values
    return [meant.get(each) if isinstance(each, str) else each for each in values]


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.lower() in MISSING)


def _number(value: Any) -> float | None:
    """Text is only left where a number looked like a code: 007, or 1,000,000."""
    if isinstance(value, str):
        value = numeral(value, lambda _: True)
    with suppress(TypeError, OverflowError):
        if math.isfinite(number := float(value)):
            return number
    return None


def _name(value: str) -> str:
    if not 0 < len(value.lower()) <= LONGEST_NAME:
        raise ValueError(f"a name of up to {LONGEST_NAME} characters")
    return value


def _amount(value: Any, wanted: str) -> float:
    number = _number(value)
    if number is None or not 0 <= number <= MOST:
        raise ValueError(wanted)
    return number


def _cores(value: Any) -> int:
    wanted = "a whole number of cores, from 1"
    if (number := _amount(value, wanted)) < 1 or not number.is_integer():
        raise ValueError(wanted)
    return int(number)


def _seconds(value: Any) -> float:
    if isinstance(value, str) and value.count(":") == 2:  # 12:30 could be hours or minutes
        value = clock_seconds(value)
    return _amount(value, f"seconds from 0 to {MOST:,}, or H:MM:SS")


def _cut_short(value: Any) -> bool:
    answer = False if _is_missing(value) else BOOLEANS.get(str(value).casefold())
    if answer is None:
        raise ValueError("true or false")
    return answer


def _ended(value: Any) -> datetime:
    with suppress(ValueError, OverflowError):
        if not isinstance(value, str):
            if _is_moment(value):
                return datetime.fromtimestamp(value, UTC)
        else:
            text = re.sub(r"^(\d\d)\.(\d\d)\.(\d{4})", r"\3-\2-\1", value.upper())
            moment = datetime.fromisoformat(re.sub(r" ?(UTC|GMT)$", "Z", text.replace("/", "-")))
            if moment.year > 1970:
                return moment
    raise ValueError("a date with the year first, such as 2030-03-01 08:00")


def _optional(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if _is_missing(value) else read(value)


_READERS: dict[str, Callable[[Any], Any]] = {
    "cores": _cores,
    "seconds": _seconds,
    "cut_short": _cut_short,
    "peak_memory_mb": lambda value: 0 if _is_missing(value) else _amount(value, "megabytes"),
    "user": lambda value: value or "",
    "wall_time": _optional(lambda value: _seconds(value) or None),
    "wait_seconds": _optional(_seconds),
    "ended": _optional(_ended),
}
