"""Jobs, from squeue and sacct.

A job's name is anybody's text and may look like a line of a listing. So each listing is cut up
by a `mark` that is made for it, which no name can hold.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from providers.batch.clock import clock_seconds
from providers.found import Fate, FoundJob
from providers.interface import ProviderError
from providers.kinds.slurm.hostlist import expand
from providers.kinds.slurm.nodes import Partition, count

ID = re.compile(r"[0-9]+(?:\+[0-9]+|_[0-9]+|_\[[0-9,:%.-]+\]?)?")
# Each column's name in sacct, and its letter in squeue.
COLUMNS = {
    "JobID": "i",
    "State": "T",
    "User": "u",
    "Partition": "P",
    "NCPUS": "C",
    "NNodes": "D",
    "NodeList": "N",
    "Timelimit": "l",
    "Submit": "V",
    "Start": "S",
    "End": "e",
    "QOS": "q",
}
SACCT_FORMAT = ",".join([*COLUMNS, "JobName"])

ENDS: Mapping[str, Fate] = {
    "COMPLETED": "succeeded",
    "FAILED": "failed",
    "TIMEOUT": "wall_time",
    "DEADLINE": "wall_time",
    "OUT_OF_MEMORY": "out_of_memory",
    "PREEMPTED": "preempted",
    "NODE_FAIL": "node_failure",
    "BOOT_FAIL": "node_failure",
    "CANCELLED": "cancelled",
}
PARKED = {"SPECIAL_EXIT", "REQUEUE_HOLD", "RESV_DEL_HOLD"}
WAITING = {"PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_FED", "EXPEDITING", *PARKED}
RUNNING = {"RUNNING", "COMPLETING", "SUSPENDED", "STOPPED", "SIGNALING", "RESIZING", "STAGE_OUT"}

HELD = re.compile(r"requeued[ _](in[ _])?held|JobHoldMaxRequeue|Reservation(Deleted|Invalid)")
NEVER = re.compile(
    r"PartitionTimeLimit|BadConstraints|InvalidQOS|(QOS|Account)NotAllowed|MaxMemPerLimit"
    r"|DependencyNeverSatisfied|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+"
    r"|.*not.(in.group.)?permitted.to.use.this.partition.*"
)

Partitions = Callable[[], Mapping[str, Partition]]


def squeue_format(mark: str) -> str:
    return f"{mark}>" + "".join(f"%{letter}|" for letter in COLUMNS.values()) + f"%r{mark}|%j"


def read_queue(text: str, mark: str, user: str, partitions: Partitions) -> list[FoundJob]:
    """`partitions` is called only for a job of `user` whose reason can mean two things."""
    before, *entries = text.split(f"{mark}>")
    jobs: dict[str, FoundJob] = {}
    for entry in entries:
        head, _, name = entry.partition(f"{mark}|")
        values = head.split("|", len(COLUMNS))
        if not ID.fullmatch(values[0]):
            continue
        name = name.removesuffix("\n")
        if len(values) > len(COLUMNS):
            row = dict(zip([*COLUMNS, "Reason"], values, strict=True))
            job = _job(row, name, partitions if row["User"] == user else dict)
        else:
            job = FoundJob(values[0], name, "unknown", reason="its line could not be read")
        # A federation also lists the copies that did not get to run.
        if job.raw_state != "REVOKED" or job.id not in jobs:
            jobs[job.id] = job
    if not jobs and (entries or re.sub(r"CLUSTER: \S+", "", before).strip()):
        raise ProviderError(f"squeue's answer could not be read: {text.strip()[:200]}")
    return list(jobs.values())


def read_history(text: str, mark: str) -> list[FoundJob]:
    jobs = {}
    for line in text.split("\n"):
        *values, name = line.split(mark)
        if len(values) == len(COLUMNS) and ID.fullmatch(values[0]):
            jobs[values[0]] = _job(dict(zip(COLUMNS, values, strict=True)), name, dict)
    return list(jobs.values())


def _job(row: Mapping[str, str], name: str, partitions: Partitions) -> FoundJob:
    word = row["State"].partition(" ")[0]  # sacct has "CANCELLED by 1000"
    reason = row.get("Reason", "").strip()
    state: Literal["waiting", "running", "ended", "unknown"] = "unknown"
    fate: Fate | None = None
    if word in ENDS:
        state, fate = "ended", ENDS[word]
        if word == "FAILED" and reason == "BadConstraints":  # what a refused sbatch leaves behind
            fate = "refused"
    elif word in RUNNING:
        state = "running"
    elif word in WAITING:
        state = "waiting"
        if word in PARKED or HELD.search(reason):
            fate = "held"
        elif word == "PENDING" and _can_never_start(row, reason, partitions):
            fate = "refused"
    return FoundJob(
        id=row["JobID"],
        name=name,
        state=state,
        raw_state=row["State"],
        fate=fate,
        reason="" if reason == "None" else reason,
        owner=row["User"],
        queue=row["Partition"],
        cores=count(row["NCPUS"]),
        nodes=tuple(expand(row["NodeList"])) if row["NodeList"] != "None" else (),
        wall_time=clock_seconds(row["Timelimit"]),
        submitted_at=_moment(row["Submit"]),
        # Until they have happened, these two are forecasts.
        started_at=_moment(row["Start"]) if state != "waiting" else None,
        ended_at=_moment(row["End"]) if state == "ended" else None,
    )


def _can_never_start(row: Mapping[str, str], reason: str, partitions: Partitions) -> bool:
    if "," in row["Partition"]:  # the reason speaks for one of them only
        return False
    if reason == "InvalidAccount":
        # Without accounting, and so without a QOS, some versions say this of jobs that then run.
        return row["QOS"] not in ("", "(null)")
    if reason in ("PartitionNodeLimit", "PartitionConfig"):
        # Slurm also says these while the partition or its nodes are down.
        partition = partitions().get(row["Partition"])
        if partition is None:
            return False
        if not partition.admits(count(row["NNodes"].partition("-")[0]) or 1):
            return True
        return reason == "PartitionConfig" and partition.up and partition.most_nodes > 0
    return bool(NEVER.fullmatch(reason))


def _moment(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(text, "%Y-%m-%dT%H:%M:%S").replace(tzinfo=UTC)
    return None
