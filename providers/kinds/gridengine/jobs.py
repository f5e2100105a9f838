"""Jobs, as qstat and qacct tell of them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from providers.batch.clock import clock_seconds
from providers.found import Fate, FoundJob
from providers.interface import ProviderError
from providers.kinds.gridengine.formats import count, elements, megabytes, moment, records, text
from providers.kinds.gridengine.submission import WARNINGS

MOST_ERRORS = 200  # jobs whose errors are looked up in one pass
# The codes in qacct's `failed`.
SOME_LIMIT, KILLED = 37, 100
FAILURES: Mapping[int, Fate] = {
    **dict.fromkeys((18, 19, 21, 22), "node_failure"),
    **dict.fromkeys((24, 25), "preempted"),
}


def read_listing(xml: str) -> list[FoundJob]:
    """Read `qstat -xml -r -g t`, where a parallel job has a row for each slot."""
    opened = len(re.findall(r"<job_info\b[^<>]*(?<!/)>", xml))
    if not opened or opened != xml.count("</job_info>"):
        raise ProviderError("qstat gave a listing that is cut short, or is not XML")
    rows: dict[str, list[str]] = {}
    for _, row in elements(xml, "job_list"):
        if number := text(row, "JB_job_number"):
            rows.setdefault(_id(number, text(row, "tasks")), []).append(row)
    return [_listed(id, own) for id, own in rows.items()]


def _id(number: str, tasks: str) -> str:
    return f"{number}.{tasks}" if count(tasks) else number


def _listed(id: str, rows: Sequence[str]) -> FoundJob:
    rows = sorted(rows, key=lambda row: text(row, "master") != "MASTER")
    row, places = rows[0], [text(row, "queue_name").partition("@") for row in rows]
    letters = text(row, "state")
    state, fate, reason = _state(letters)
    return FoundJob(
        id,
        text(row, "full_job_name") or text(row, "JB_name"),
        state,
        letters,
        fate,
        reason,
        owner=text(row, "JB_owner"),
        queue=places[0][0] or text(row, "hard_req_queue"),
        cores=count(text(row, "granted_pe") or text(row, "slots")),
        nodes=tuple(dict.fromkeys(host for _, _, host in places if host)),
        wall_time=clock_seconds(dict(elements(row, "hard_request")).get("h_rt", "")),
        submitted_at=moment(text(row, "JB_submission_time")),
        started_at=moment(text(row, "JAT_start_time")),
    )


def _state(letters: str) -> tuple[Literal["waiting", "running", "unknown"], Fate | None, str]:
    if re.fullmatch(r"[dEhR]*qw?|[dEhR]*w", letters):
        if "E" in letters:
            return "waiting", "held", "it is in the error state"
        if "R" in letters:
            return "waiting", "preempted", "it was put back in the queue"
        return ("waiting", "held", "it is on hold") if "h" in letters else ("waiting", None, "")
    if re.fullmatch(r"[dEhR]*[rtsST]+", letters):
        if "d" in letters:
            return "running", "cancelled", "it is being deleted"
        return "running", None, "it is suspended" if set(letters) & set("sST") else ""
    return "unknown", None, ""


def parked(jobs: Sequence[FoundJob]) -> list[str]:
    numbers = (job.id.partition(".")[0] for job in jobs if _is_parked(job))
    return list(dict.fromkeys(numbers))[-MOST_ERRORS:]


def _is_parked(job: FoundJob) -> bool:
    return job.state == "waiting" and "E" in job.raw_state


def with_errors(jobs: Sequence[FoundJob], details: str) -> list[FoundJob]:
    """Add the reasons in `qstat -j`, less the time and process that each begins with."""
    errors = {}
    for record in re.split(r"^job_number:", details, flags=re.M)[1:]:
        if error := re.search(r"^error.reason[^:\n]*: *(?:.*?\[\d+:\d+\]: )?(.+)", record, re.M):
            errors[record.split()[0]] = error[1].strip()
    return [
        replace(job, reason=errors.get(job.id.partition(".")[0], job.reason))
        if _is_parked(job)
        else job
        for job in jobs
    ]


def read_accounting(output: str) -> list[FoundJob]:
    """Each job's last record. Where an id was used again, the later job comes later."""
    jobs: dict[tuple[str, str], FoundJob] = {}
    for record in records(output, "qname"):
        if "jobnumber" in record and record.get("pe_taskid", "NONE") == "NONE":
            job = _ended(record)
            jobs.pop((job.id, job.name), None)
            jobs[job.id, job.name] = job
    return list(jobs.values())


def _ended(record: Mapping[str, str]) -> FoundJob:
    asked = dict(re.findall(r"(\w+)=([^,\s]+)", record.get("category", "")))
    failed, status = (" ".join(record.get(key, "").split()) for key in ("failed", "exit_status"))
    reason = f"exit status {status}" if status else ""
    if count(failed):
        reason = f"{failed.partition(': ')[2] or failed}; {reason}"
    if (deleter := record.get("deleted_by", "NONE")) != "NONE":
        reason = f"deleted by {deleter}; {reason}"
    return FoundJob(
        _id(record["jobnumber"], record.get("taskid", "")),
        record.get("jobname", ""),
        "ended",
        f"failed {count(failed)}" if count(failed) else "finished",
        _fate(record, asked) if failed and status else None,
        reason,
        owner=record.get("owner", ""),
        queue=record["qname"],
        cores=count(record.get("slots", "")),
        nodes=tuple(record.get("hostname", "").split()),
        wall_time=clock_seconds(asked.get("h_rt", "")),
        submitted_at=moment(record.get("qsub_time", "")),
        started_at=moment(record.get("start_time", "")),
        ended_at=moment(record.get("end_time", "")),
    )


def _fate(record: Mapping[str, str], asked: Mapping[str, str]) -> Fate:
    code, status = count(record["failed"]), count(record["exit_status"])
    if not code and not status:
        return "succeeded"
    if code in FAILURES:
        return FAILURES[code]
    # Univa names the limit. The others have one code for all, so it is told from the usage.
    if code != SOME_LIMIT and "enforced" in record["failed"]:
        if re.search(r"mem|rss", record["failed"]):
            return "out_of_memory"
        return "wall_time" if re.search(r"_rt|_cpu", record["failed"]) else "failed"
    if code == SOME_LIMIT or status > 128:
        times = [time for key in ("h_rt", "s_rt") if (time := clock_seconds(asked.get(key, "")))]
        lasted = count(record.get("ru_wallclock", ""))
        if times and lasted + 1 >= min(times):
            return "wall_time"
        sizes = [megabytes(asked[key]) for key in ("h_vmem", "s_vmem") if key in asked]
        limit = min(sizes, default=0) * count(record.get("slots", ""))
        if 0 < limit <= megabytes(record.get("maxvmem", "")):
            return "out_of_memory"
        if code == SOME_LIMIT:
            # The limit was the queue's own, and no queue allows less than a minute.
            return "out_of_memory" if times or lasted < 60 else "wall_time"
    if record.get("deleted_by", "NONE") != "NONE":
        return "cancelled"
    if status == WARNINGS["USR2"] or (code, status) == (KILLED, 137):
        return "cancelled"
    return "preempted" if status == WARNINGS["USR1"] else "failed"
