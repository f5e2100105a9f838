"""The jobs in the answer of qstat -f."""

import re
from typing import Literal

from providers.batch.clock import clock_seconds
from providers.found import FoundJob
from providers.kinds.pbs.fates import ending, obstacle
from providers.kinds.pbs.records import Record, read_records
from providers.kinds.pbs.values import count, moment, node_name, slots

# Suspended (S, U) and exiting (E) jobs still have processes. M has moved to another server.
STATES: dict[str, Literal["waiting", "running", "ended"]] = {
    **dict.fromkeys("QHWT", "waiting"),
    **dict.fromkeys("RESUB", "running"),
    **dict.fromkeys("FCX", "ended"),
}


def read_jobs(text: str, torque: bool) -> list[FoundJob]:
    return [_job(id, job, torque) for id, job in read_records(text, "Job Id: ").items()]


def _job(id: str, job: Record, torque: bool) -> FoundJob:
    raw_state = job.get("job_state", "")
    state = STATES.get(raw_state)
    fate, reason = None, job.get("comment", "")
    if state == "waiting":
        fate, reason = obstacle(job)
    elif state == "ended":
        fate, reason = ending(job, torque)
    places = [place.partition("/") for place in job.get("exec_host", "").split("+")]
    nodes = dict.fromkeys(node_name(host, torque) for host, _, _ in places)
    held_cores = sum(slots(cores) for _, _, cores in places) if torque else 0
    end = job.get("obittime") or job.get("comp_time") or job.get("mtime", "")
    return FoundJob(
        id=id,
        name=job.get("Job_Name", ""),
        state=state or "unknown",
        raw_state=raw_state,
        fate=fate,
        reason=reason,
        owner=job.get("Job_Owner", "").rsplit("@", 1)[0],
        queue=job.get("queue", ""),
        cores=held_cores or _asked_cores(job, torque),
        nodes=[name for name in nodes if name],
        wall_time=clock_seconds(job.get("Resource_List.walltime", "")),
        submitted_at=moment(job.get("ctime", "")),
        started_at=moment(job.get("start_time" if torque else "stime", "")),
        ended_at=moment(end) if state == "ended" else None,
    )


def _asked_cores(job: Record, torque: bool) -> int:
    nodes = job.get("Resource_List.nodes")
    if not torque or not nodes:
        return count(job.get("Resource_List.ncpus") or job.get("Resource_List.procs", ""))
    total = 0
    for group in nodes.split("+"):  # each starts with a number of nodes, or with one's name
        each = re.search(r":ppn=(\d+)", group)
        total += (count(group.partition(":")[0]) or 1) * (count(each[1]) if each else 1)
    return total
