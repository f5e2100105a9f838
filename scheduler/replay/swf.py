"""Read a log in the Standard Workload Format of the Parallel Workloads Archive."""

import gzip
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from scheduler.planning.site import Demand, Installation, Limit, Node, Person, Resource, Site
from scheduler.problems import Refused, refuse
from scheduler.replay.playing import Job, lasting

MOST_BYTES = 256 * 2**20  # unpacked; about three million jobs
LONGEST_LINE = 2**16
LARGEST_NUMBER = 1e15

NO_RUN_TIME = "no run time"
NO_REQUEST = "no requested time"
NO_CORES = "no processors"
NO_SUBMISSION = "no submit time"
TOO_WIDE = "more processors than the machine has"

_FIELDS = (1, 2, 4, 5, 8, 9, 12)  # counted from 1, as the format does
_SIZE = re.compile(rb";\s*(MaxProcs|MaxNodes)\s*:\s*(\d{1,12})\b")


@dataclass(frozen=True, slots=True)
class Entry:
    number: int
    submitted: float
    seconds: float  # at most wall_time
    cores: int
    wall_time: float
    person: int


@dataclass(frozen=True)
class Log:
    cores: int
    jobs: tuple[Entry, ...]  # by submit time, then by number
    dropped: Mapping[str, int]  # how many jobs cannot be replayed, by reason

    def staged(self) -> tuple[Site, list[Job]]:
        """As one node that anyone may use the whole of."""
        machine = Resource("log", (Node("all", self.cores),), (Installation(0, "job"),))
        limit = Limit("", frozenset(), self.cores, 1, "the machine")
        person = cache(Person)
        demand = cache(
            lambda n, seconds: Demand("job", min_cores=n, max_cores=n, wall_time=seconds)
        )
        jobs = [
            Job(
                e.number,
                e.submitted,
                person(e.person),
                demand(e.cores, e.wall_time),
                lasting(e.seconds),
            )
            for e in self.jobs
        ]
        return Site((machine,), {"": (limit,)}), jobs


def read(path: Path, cores: int | None = None) -> Log:
    """Read a plain or gzipped log. `cores` is the machine's size where the header gives none."""
    sizes: dict[bytes, int] = {}
    jobs = []
    for number, line in _lines(path):
        if not line.startswith(b";"):
            jobs.append(_job(number, line))
        elif size := _SIZE.match(line):
            sizes[size[1]] = int(size[2])
    cores = sizes.get(b"MaxProcs") or sizes.get(b"MaxNodes") or cores
    if cores is None or cores < 1:
        message = "The log states neither MaxProcs nor MaxNodes. Give a number of cores above 0."
        raise refuse("cores", message, "required")
    flaws = [_flaw(job, cores) for job in jobs]
    usable = [job for job, flaw in zip(jobs, flaws, strict=True) if not flaw]
    dropped = Counter(filter(None, flaws))
    if not usable:
        reasons = "".join(f" Dropped for {flaw}: {count:,}." for flaw, count in dropped.items())
        raise refuse("log", f"The log has no job to replay.{reasons}", "empty")
    usable.sort(key=lambda job: (job.submitted, job.number))
    return Log(cores, tuple(usable), dict(dropped))


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank, with their numbers."""
    try:
        with path.open("rb") as file:
            text = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            size = 0
            for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE + 1), b""), 1):
                size += len(line)
                if size > MOST_BYTES:
                    message = f"A log may hold {MOST_BYTES >> 20} MB unpacked. Replay a part of it."
                    raise refuse("log", message, "too_large")
                if len(line) > LONGEST_LINE:
                    raise _bad(number, f"A line may be {LONGEST_LINE:,} bytes long.")
                if line := line.removeprefix(b"\xef\xbb\xbf").strip():
                    yield number, line
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise refuse("log", f"{path} is damaged or cut short. Copy it again.") from None
    except OSError as error:
        raise refuse("log", f"Cannot read {path}: {error.strerror}.") from None


def _job(line_number: int, line: bytes) -> Entry:
    words = line.split()
    if len(words) < _FIELDS[-1]:
        message = f"A job needs at least {_FIELDS[-1]} fields, and this line has {len(words)}."
        raise _bad(line_number, f"{message} Begin a comment with a semicolon.")
    number, submitted, seconds, given, asked, wall_time, person = (
        _number(line_number, field, words[field - 1]) for field in _FIELDS
    )
    cores = math.ceil(asked if asked > 0 else given)
    if wall_time > 0:
        seconds = min(seconds, wall_time)
    return Entry(int(number), submitted, seconds, cores, wall_time, int(person))


def _number(line_number: int, field: int, word: bytes) -> float:
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not abs(value) < LARGEST_NUMBER:
        found = word[:40].decode(errors="replace")
        message = f"Field {field} is {found!r}. Give a number under 10^15, or -1 if it is unknown."
        raise _bad(line_number, message)
    return value


def _flaw(job: Entry, cores: int) -> str:
    if job.seconds <= 0:
        return NO_RUN_TIME
    if job.wall_time <= 0:
        return NO_REQUEST
    if job.cores <= 0:
        return NO_CORES
    if job.submitted < 0:
        return NO_SUBMISSION
    return TOO_WIDE if job.cores > cores else ""


def _bad(line_number: int, message: str) -> Refused:
    return refuse(f"line {line_number}", message)
