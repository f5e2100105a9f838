"""Reads past runs from the output of Slurm's `sacct`."""

import re
from collections.abc import Iterator
from datetime import datetime

from providers.batch.clock import clock_seconds
from scheduler.estimation import listings
from scheduler.estimation.past import (
    LONGEST_NAME,
    MOST,
    MOST_RUNS,
    Identities,
    Past,
    PastRun,
    checksum,
)
from scheduler.problems import refuse, within
from scheduler.sheets import grids

COMMAND = (
    "sacct --allusers --parsable2 --starttime now-90days --format JobID,JobName,User,Partition,"
    "AllocCPUS,NTasks,Elapsed,Timelimit,State,MaxRSS,Submit,Start,End"
)
CORES = ("alloccpus", "ncpus", "reqcpus")
FIELDS = {*CORES, "jobid", "jobidraw", "jobname", "elapsed", "elapsedraw", "state", "maxrss"}
CUT_SHORT = ("TIMEOUT", "PREEMPTED", "NODE_FAIL", "OUT_OF_MEMORY", "DEADLINE", "REQUEUED")
NO_TIME = ("", "unknown", "none")
UNDER_A_SECOND = 0.5  # for a job that completed in what sacct shows as no time
MEMORY = re.compile(r"([0-9]{1,20}(?:[.,][0-9]*)?)\+?([KMGTP]?)\+?", re.IGNORECASE)
MEGABYTES = {"": 2**-20, "K": 2**-10, "M": 1, "G": 2**10, "T": 2**20, "P": 2**30}

Cells = dict[str, str]


def read_jobs(content: bytes) -> Past | None:
    """None if this is not the output of sacct."""
    if content.startswith(grids.WORKBOOK_MARKS):
        return None
    records = listings.records(grids.decoded(content), FIELDS)
    if records is None:
        return None
    past, identities = Past([], from_sacct=True), Identities()
    for index, (line, job, megabytes) in enumerate(_jobs(records)):
        if index == 0:
            _check_fields(job, past)
        elif index == MOST_RUNS:
            message = f"The file has more than {MOST_RUNS:,} jobs. Split it by --starttime."
            raise refuse("", message, "too_large")
        state = (job.get("state", "COMPLETED").upper().split() or [""])[0]
        if not re.fullmatch(r"[A-Z_]+\+?", state):
            raise refuse(f"line {line}", f"{state[:100]!r} is not the state of a job.")
        cut_short = any(_is(state, each) for each in CUT_SHORT)
        if not (cut_short or _is(state, "COMPLETED")):
            past.skipped[f"in the state {state.rstrip('+')[:30]}"] += 1
            continue
        with within(f"line {line}"):
            run = _run(line, job, cut_short)
        if not (run.seconds and run.cores):
            past.skipped["that never ran"] += 1
            continue
        # These facts are in a dump with any fields, so dumps that overlap agree on them.
        id_ = _id(job)
        facts = (id_, run.cores, run.seconds)
        whole = id_ and not id_.endswith("+")
        run.identity = checksum(*facts) if whole else identities.of(*facts, run.package, run.ended)
        run.peak_memory_mb = megabytes
        past.runs.append(run)
    return past


def _is(shown: str, state: str) -> bool:
    """A word that is too long for its column ends in +."""
    return shown == state or (shown.endswith("+") and state.startswith(shown[:-1]))


def _id(cells: Cells) -> str:
    return cells.get("jobid") or cells.get("jobidraw", "")


def _jobs(records: Iterator[listings.Record]) -> Iterator[tuple[int, Cells, float]]:
    """Each job, with the memory of the largest of the steps that follow it."""
    line, job, megabytes = 0, None, 0.0
    for number, cells in records:
        if not _is_step(cells):
            if job:
                yield line, job, megabytes
            line, job, megabytes = number, cells, 0.0
        elif job is None or not _id(cells).startswith(_id(job).rstrip("+")):
            continue
        if cells.get("maxrss"):
            with within(f"line {number}"):
                megabytes = max(megabytes, _megabytes(cells))
    if job:
        yield line, job, megabytes


def _is_step(cells: Cells) -> bool:
    id_ = _id(cells)
    if id_ and not id_.endswith("+"):
        return "." in id_
    of_jobs_alone = (cells.get(name) for name in ("partition", "user", "timelimit"))
    return "." in id_ or cells.get("jobname") in ("batch", "extern") or "" in of_jobs_alone


def _check_fields(job: Cells, past: Past) -> None:
    timed = job.keys() & {"elapsed", "elapsedraw"} or job.keys() >= {"start", "end"}
    for name, present in (("Elapsed", timed), ("AllocCPUS", job.keys() & CORES)):
        if not present:
            raise refuse("", f"This output of sacct lacks {name}. Run: {COMMAND}", "required")
    if "state" not in job:
        past.notes.append("The file has no State, so every job counts as completed.")


def _run(line: int, job: Cells, cut_short: bool) -> PastRun:
    start, end = _moment(job, "start"), _moment(job, "end")
    ready = _moment(job, "eligible") or _moment(job, "submit")
    if "elapsedraw" in job:
        seconds: float | None = _whole(job, "elapsedraw")
    elif "elapsed" in job:
        seconds = _duration(job["elapsed"])
        if seconds is None:
            raise refuse("", f"Elapsed is {job['elapsed'][:100]!r}. Give [DD-]HH:MM:SS.")
    else:
        seconds = _between(start, end)
    if seconds == 0 and not cut_short:
        seconds = UNDER_A_SECOND
    return PastRun(
        line,
        identity="",
        package=job.get("jobname", ""),
        machine=(job.get("cluster") or job.get("partition", ""))[:LONGEST_NAME],
        cores=_whole(job, next(name for name in CORES if name in job)),
        seconds=float(seconds or 0),
        cut_short=cut_short,
        user=job.get("user", ""),
        wall_time=_limit(job),
        wait_seconds=_between(ready, start),
        ended=end,
    )


def _whole(cells: Cells, name: str) -> int:
    """Slurm writes 2048 CPUs as 2K."""
    match = re.fullmatch(r"([0-9]{1,9})|([0-9]{1,4}(?:\.[0-9]+)?)K", cells[name])
    if not match:
        raise refuse("", f"Give a whole number for {name}, not {cells[name][:100]!r}.")
    return int(match[1]) if match[1] else round(float(match[2]) * 1024)


def _duration(text: str) -> float | None:
    if clipped := re.fullmatch(r"([0-9]+-[0-9]{2}:[0-9]{2}):?[0-9]?\+", text):
        text = clipped[1] + ":00"
    seconds = clock_seconds(text) if ":" in text else None
    return seconds if seconds is not None and seconds <= MOST else None


def _limit(job: Cells) -> float | None:
    """None for UNLIMITED, Partition_Limit and the like."""
    minutes = job.get("timelimitraw") or job.get("timelimitr", "")
    if re.fullmatch("[0-9]{1,7}", minutes):
        return int(minutes) * 60 or None
    return _duration(job.get("timelimit", "")) or None


def _moment(cells: Cells, name: str) -> datetime | None:
    text = cells.get(name, "")
    if text.lower() in NO_TIME:
        return None
    try:
        if text.isdigit() and len(text) == 10:  # SLURM_TIME_FORMAT=%s
            return datetime.fromtimestamp(int(text)).astimezone()
        if (moment := datetime.fromisoformat(text)).year > 1900:
            return moment
    except ValueError:
        pass
    message = (
        f"{name.title()} is {text[:100]!r}, not a time such as 2030-03-01T08:00:00. "
        "Run sacct without SLURM_TIME_FORMAT."
    )
    raise refuse("", message)


def _between(first: datetime | None, last: datetime | None) -> float | None:
    if first is None or last is None:
        return None
    seconds = (last.replace(tzinfo=None) - first.replace(tzinfo=None)).total_seconds()
    return seconds if 0 <= seconds <= MOST else None


def _megabytes(cells: Cells) -> float:
    """MaxRSS is that of a step's largest task, so it counts for each of them."""
    text = cells["maxrss"]
    if text.endswith("?"):  # Slurm's mark for a value that it could not measure
        return 0
    match = MEMORY.fullmatch(text)
    if not match:
        raise refuse("", f"MaxRSS is {text[:100]!r}. Give an amount such as 2048K.")
    if "+" in text:  # clipped, and so without its unit
        return 0
    tasks = _whole(cells, "ntasks") if cells.get("ntasks") else 1
    return min(float(match[1].replace(",", ".")) * MEGABYTES[match[2].upper()] * tasks, MOST)
