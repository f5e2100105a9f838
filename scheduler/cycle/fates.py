"""What a job's end means for the attempts in it."""

from typing import Any

from providers.batch.jobs import JobView
from providers.runner.protocol import Record
from scheduler.models import Job, Outcome

# A job with one of these has been cut short, and no exit record is worth waiting for.
CUT_SHORT = (
    "wall_time",
    "out_of_memory",
    "preempted",
    "node_failure",
    "held",
    "cancelled",
    "refused",
)
_KILLED = (128 + 9, 128 + 15)


def in_doubt(job: Job, record: Record) -> bool:
    """Whether the job's own end must be awaited: for its reason, or for ranks on other nodes."""
    if job.pilot or record["outcome"] == Outcome.SUCCEEDED or "started" not in record:
        return False
    killed = record["outcome"] == Outcome.FAILED and record.get("exit_code") in _KILLED
    return job.spread or killed or record["outcome"] in (Outcome.PREEMPTED, Outcome.LOST)


def final_record(job: Job, view: JobView | None, name: str, now: float) -> Record:
    """For an attempt of a job that is over. `view` is None if the job's folder has gone."""
    seen = view or JobView()
    record: Any = seen.ended.get(name)
    if record and not _overruled(job, record):
        return record  # type: ignore[no-any-return]
    record = {"ended": now, **(record or seen.running.get(name, {}))}
    unharmed = not job.fate if not job.pilot else view is not None
    if "started" not in record and unharmed and (job.pilot or job.stop_at or seen.left):
        return {"ended": now, "outcome": Outcome.WITHDRAWN, "code": Outcome.WITHDRAWN}
    fate = job.fate if job.fate in CUT_SHORT else "lost"
    detail = ", ".join(
        filter(None, [job.native_id and f"job {job.native_id}", job.raw_state, job.reason])
    )
    if job.pilot:
        outcome = Outcome.NODE_FAILURE if fate == "node_failure" else Outcome.PREEMPTED
        code = "job_node_failure" if fate == "node_failure" else "pilot_ended"
    else:
        outcome, code = Outcome.FAILED if fate == "refused" else Outcome(fate), f"job_{fate}"
    return {**record, "outcome": outcome, "code": code, "detail": detail}  # type: ignore[typeddict-item]


def _overruled(job: Job, record: Record) -> bool:
    """The runner only saw a signal; the batch system knows what it was for."""
    if record["outcome"] in (Outcome.CANCELLED, Outcome.WITHDRAWN, Outcome.WALL_TIME):
        return record["outcome"] == Outcome.WITHDRAWN and not job.pilot and job.fate in CUT_SHORT
    if job.pilot:
        return record["outcome"] == Outcome.PREEMPTED
    return in_doubt(job, record) and job.fate in CUT_SHORT
