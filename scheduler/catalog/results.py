"""Reads a package's results and failure checks out of a finished attempt's files."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from mmap import mmap
from typing import Any

import regex

from providers.runner.folder import LOGS, WORK
from scheduler.catalog import patterns, templates
from scheduler.catalog.package import Failure, Package, Result

Opener = Callable[[str], AbstractContextManager[bytes | mmap]]

LONGEST_VALUE, LONGEST_QUOTE = 10_000, 400
SEARCH_SECONDS = 10  # and as much again for each 50 MB


@dataclass(frozen=True)
class Reading:
    results: dict[str, Any]
    failure: str  # what a check found in the output
    absence: str  # what a check expected and did not find


def wanted_files(package: Package, values: templates.Values) -> list[str]:
    """The names or patterns of the files that will be read, so that none is discarded."""
    names = {_file_name(reader, values) for reader in package.readers}
    return sorted(names - set(LOGS))


def _file_name(reader: Result | Failure, values: templates.Values) -> str:
    return templates.render(reader.file, values).removeprefix("./")


def read(
    package: Package, values: templates.Values, paths: Collection[str], opener: Opener
) -> Reading:
    """`paths` are those in the attempt's folder. The last match counts.

    A run that fails a check has no results: its last number is not the answer.
    """

    def last(reader: Result | Failure) -> tuple[str, str] | None:
        name = _file_name(reader, values)
        path = name if name in LOGS else WORK + name
        for each in [path] if path in paths else sorted(paths, reverse=True):
            if each == path or fnmatchcase(each, path):
                with opener(each) as content:
                    if found := _last_match(reader, content):
                        return found
        return None

    results, failures, absences = {}, [], []
    try:
        for check in package.fails_on:
            found = last(check)
            if found and not check.missing:
                failures.append(f"{check.reason.rstrip('.')}: {found[1]}")
            elif check.missing and not found:
                absences.append(f"{check.reason.rstrip('.')}.")
        for name, result in () if failures or absences else package.results.items():
            found = last(result)
            value = _convert(found[0], result.type) if found else None
            if value is not None:
                results[name] = value
            elif result.required:
                absences.append(f"The output has no value for {name}.")
    except TimeoutError:
        absences.append("A pattern of the package took too long on the output. Tell an admin.")
    except (MemoryError, templates.TemplateFailed) as error:
        absences.append(f"The package could not read the output ({error!r}). Tell an admin.")
    return Reading(results, next(iter(failures), ""), next(iter(absences), ""))


def _last_match(reader: Result | Failure, content: bytes | mmap) -> tuple[str, str] | None:
    """The value of the last match, and the words to quote for it."""
    timeout = SEARCH_SECONDS * (1 + len(content) / 50e6)
    matches = patterns.compiled(reader.pattern).finditer(content, timeout=timeout, concurrent=True)
    for match in deque(matches, maxlen=1):
        if isinstance(reader, Result) and reader.column and match["row"] is not None:
            return _cell(reader.column, match, content), ""
        return patterns.value(match)[:LONGEST_VALUE], _quote(match, content)
    return None


def _quote(match: "regex.Match[bytes]", content: bytes | mmap) -> str:
    """The group named `value`, or else the lines that the match is on."""
    words = match.groupdict().get("value")
    if not words:
        start = max(content.rfind(b"\n", 0, match.start()) + 1, match.start() - 100)
        end = content.find(b"\n", max(match.end() - 1, start))
        words = content[start : min(len(content) if end < 0 else end, start + LONGEST_QUOTE)]
    return " ".join(patterns.text(words).split())[:LONGEST_QUOTE]


def _cell(column: str, match: "regex.Match[bytes]", content: bytes | mmap) -> str:
    """A table's heading is the nearest line above the row with as many words, and no number."""
    cells = patterns.text(match["row"]).split()
    for line in _lines_above(content, match.start("row")):
        names = line.split()
        if len(names) == len(cells) and not any(_is_number(name) for name in names):
            return dict(zip(map(patterns.text, names), cells, strict=True)).get(column, "")
    return ""


def _lines_above(content: bytes | mmap, position: int) -> Iterator[bytes]:
    end = content.rfind(b"\n", 0, position)
    while end >= 0:
        start = content.rfind(b"\n", 0, end)
        yield content[start + 1 : end]
        end = start


def _is_number(word: bytes) -> bool:
    return word.lstrip(b"+-.")[:1].isdigit()


def _convert(text: str, kind: str) -> Any:
    try:
        if kind == "number":
            number = float(text.upper().replace("D", "E"))  # Fortran writes 1.0D-03
            return number if math.isfinite(number) else None
        return int(text) if kind == "integer" else text
    except ValueError:
        return None
