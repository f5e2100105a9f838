"""Reads a package's results and failure checks out of a finished attempt's files."""

import math
from collections import deque
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from mmap import mmap
from typing import Any

from providers.runner.folder import LOGS, WORK
from scheduler.catalog import patterns, templates
from scheduler.catalog.package import Failure, Package, Result

Opener = Callable[[str], AbstractContextManager[bytes | mmap]]

LONGEST_VALUE = 10_000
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
    """`paths` are those in the attempt's folder. The last match counts."""

    def last(reader: Result | Failure) -> tuple[str, str] | None:
        name = _file_name(reader, values)
        path = name if name in LOGS else WORK + name
        for each in [path] if path in paths else sorted(paths, reverse=True):
            if each == path or fnmatchcase(each, path):
                with opener(each) as content:
                    if found := _last_match(reader.pattern, content):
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
        for name, result in package.results.items():
            found = last(result)
            value = _convert(found[0], result.type) if found else None
            if value is not None:
                results[name] = value
            elif result.required:
                absences.append(f"The output has no value for {name}.")
    except TimeoutError:
        absences.append("A pattern of the package took too long on the output. Tell an admin.")
    return Reading(results, next(iter(failures), ""), next(iter(absences), ""))


def _last_match(pattern: str, content: bytes | mmap) -> tuple[str, str] | None:
    """The value of the last match, and the lines that it is on."""
    timeout = SEARCH_SECONDS * (1 + len(content) / 50e6)
    for match in deque(patterns.compiled(pattern).finditer(content, timeout=timeout), maxlen=1):
        start = max(content.rfind(b"\n", 0, match.start()) + 1, match.start() - 100)
        end = content.find(b"\n", max(match.end() - 1, start))
        lines = content[start : min(len(content) if end < 0 else end, start + 400)]
        return patterns.value(match)[:LONGEST_VALUE], " ".join(patterns.text(lines).split())
    return None


def _convert(text: str, kind: str) -> Any:
    try:
        if kind == "number":
            number = float(text.upper().replace("D", "E"))  # Fortran writes 1.0D-03
            return number if math.isfinite(number) else None
        return int(text) if kind == "integer" else text
    except ValueError:
        return None
