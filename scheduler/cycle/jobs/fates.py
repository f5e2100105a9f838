"""Where an attempt stands, by its job's row and folder. The batch system has the last word."""

from typing import Any, Literal

from providers.batch.jobs import JobView
from providers.runner.protocol import Record
from scheduler.models import Job, Outcome
from scheduler.models.attempts import ENDING

# A job with one of these fates has been cut short, and no exit record is worth waiting for.
CUT_SHORT = {
    "wall_time": (Outcome.WALL_TIME, "job_wall_time"),
    "out_of_memory": (Outcome.OUT_OF_MEMORY, "job_out_of_memory"),
    "preempted": (Outcome.PREEMPTED, "job_preempted"),
    "node_failure": (Outcome.NODE_FAILURE, "job_node_failure"),
    "held": (Outcome.HELD, "job_held"),
    "cancelled": (Outcome.CANCELLED, "cancelled_outside"),
    "refused": (Outcome.FAILED, "job_refused"),
}
_KILLED = (128 + 9, 128 + 15)

# `waiting` is at a pilot's runner; `in_job` is in a job that has yet to start, or to end.
Where = Literal["unsent", "waiting", "in_job", "running", "ended"]


def standing(
    job: Job, view: JobView | None, name: str, stop: str, now: float
) -> tuple[Where, Record]:
    """`view` is None if the job has no folder. `now` is on the resource's clock."""
    if job.running_since and view and not view.started:  # a shared folder hides its journal
        view = None
    seen = view or JobView()
    record = seen.ended.get(name)
    if record and job.spread:
        record = _without_usage(record)
    if record and not _in_doubt(job, record):
        return "ended", record
    started = record or seen.running.get(name, {})
    if _is_decided(job, seen, name, stop):
        ending: Any = _ending(job, view, started, stop)
        whole: Any = {"ended": now, **started, **ending}
        return "ended", whole
    if "started" in started:
        return "running", started
    if not job.pilot:
        return ("in_job" if view or job.sent_at else "unsent"), {}
    return ("waiting" if name in seen.waiting else "unsent" if view else "in_job"), {}


def awaits_verdict(job: Job, view: JobView) -> bool:
    """Whether the job's own end must be seen: for its reason, or for ranks on other nodes."""
    return not job.pilot and any(_in_doubt(job, record) for record in view.ended.values())


def _without_usage(record: Record) -> Record:
    """The runner has measured the launcher, and not the ranks that the batch system started."""
    rest = record.copy()
    rest.pop("cpu_seconds", None)
    rest.pop("peak_mb", None)
    return rest


def _in_doubt(job: Job, record: Record) -> bool:
    """The runner only saw a signal; the batch system knows what it was for."""
    outcome = record["outcome"]
    killed = outcome == Outcome.FAILED and record.get("exit_code") in _KILLED
    if job.pilot:
        ending = job.closing or job.fate in CUT_SHORT  # which can kill a keeper, too
        return outcome == Outcome.PREEMPTED or (ending and (killed or outcome == Outcome.LOST))
    if job.spread and outcome != Outcome.SUCCEEDED:
        return True
    return killed or outcome in (Outcome.PREEMPTED, Outcome.LOST, Outcome.WITHDRAWN)


def _is_decided(job: Job, view: JobView, name: str, stop: str) -> bool:
    if job.closed_at:
        return True
    if not job.pilot:  # one that has a fate must leave the queue before its task is tried again
        return view.claim == "server" and bool(stop) and not job.fate
    if name in view.running:
        return False
    unsent = name not in view.waiting
    return name in view.ended or bool(view.left) or (unsent and bool(job.closing or job.stop_at))


def _ending(job: Job, view: JobView | None, record: Record, stop: str) -> dict[str, str]:
    """What to put over the runner's record, if there is one."""
    if stop in ENDING:
        return {"outcome": Outcome.CANCELLED, "code": Outcome.CANCELLED}
    untouched = view is not None or not job.sent_at  # without its folder, it may have run
    unharmed = job.pilot or (job.fate not in CUT_SHORT and (job.stop_at or (view and view.left)))
    if "started" not in record and untouched and unharmed:
        return {"outcome": Outcome.WITHDRAWN, "code": Outcome.WITHDRAWN}
    if job.pilot and job.fate != "node_failure":
        outcome, code = Outcome.PREEMPTED, "pilot_ended"
    elif "outcome" in record and (job.fate not in CUT_SHORT or record["outcome"] == "wall_time"):
        return {}
    else:
        outcome, code = CUT_SHORT.get(job.fate, (Outcome.LOST, "job_lost"))
    words = [job.native_id and f"job {job.native_id}", job.raw_state, job.reason]
    return {"outcome": outcome, "code": code, "detail": ", ".join(filter(None, words))}
