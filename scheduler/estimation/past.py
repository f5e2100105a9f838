"""Runs as a file tells of them, before they are matched with the catalog."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from scheduler.estimation.runs import Case, Run
from scheduler.estimation.traits import traits_of
from scheduler.problems import refuse

MOST_BYTES = 100 << 20
MOST_RUNS = 500_000
MOST = 10**9  # of seconds, cores or megabytes
LONGEST_NAME = 100


@dataclass(slots=True)
class PastRun:
    line: int
    identity: str  # the same in every file that holds this run
    package: str  # from sacct, the job's name
    machine: str
    cores: int
    seconds: float
    values: dict[str, Any] = field(default_factory=dict)  # `method`, `size` and other columns
    cut_short: bool = False
    peak_memory_mb: float = 0
    user: str = ""
    wall_time: float | None = None
    wait_seconds: float | None = None
    ended: datetime | None = None

    def as_run(self) -> Run:
        case = Case(traits_of("", self.values, {}), self.cores, self.machine.lower())
        return Run(case, self.seconds, self.cut_short, self.peak_memory_mb)


@dataclass
class Past:
    runs: list[PastRun]
    from_sacct: bool = False
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    notes: list[str] = field(default_factory=list)


class Identities:
    """Checksums for the rows of one file. Equal rows are told apart by their count."""

    def __init__(self) -> None:
        self._seen: dict[str, int] = {}

    def of(self, *facts: object) -> str:
        first = checksum(*facts)
        self._seen[first] = count = self._seen.get(first, 0) + 1
        return first if count == 1 else checksum(first, count)


def checksum(*facts: object) -> str:
    return hashlib.blake2b(ascii(facts).encode(), digest_size=16).hexdigest()


def check_size(content: bytes) -> None:
    if len(content) > MOST_BYTES:
        raise refuse("", f"The file has more than {MOST_BYTES >> 20} MB. Split it.", "too_large")
