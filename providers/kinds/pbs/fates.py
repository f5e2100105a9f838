"""Why a job ended, or why it will never start."""

from providers.batch.clock import clock_seconds
from providers.found import Fate
from providers.kinds.pbs.records import Record
from providers.kinds.pbs.values import integer, megabytes

Cause = tuple[Fate, str]

OVER_TIME: Cause = ("wall_time", "it ran past its wall time")
OVER_MEMORY: Cause = ("out_of_memory", "it went over its memory limit")
OVER_CPU_TIME: Cause = ("failed", "it went over its limit of CPU time")
DELETED: Cause = ("cancelled", "it was deleted")
NODE_DOWN: Cause = ("node_failure", "one of its nodes went down")

# Statuses below zero are PBS's own. From -10 down, the flavours give them different meanings.
STATUSES: dict[int, Cause] = {
    **dict.fromkeys((-1, -2), ("failed", "PBS could not start it")),
    -3: ("node_failure", "its node could not start it"),
    **dict.fromkeys((-4, -5, -6), ("node_failure", "PBS was restarted on its node")),
}
PRO_STATUSES: dict[int, Cause] = {
    **STATUSES,
    **dict.fromkeys((-11, -12), ("preempted", "PBS took its nodes back")),
    **dict.fromkeys((-14, -20, -30), NODE_DOWN),
    **dict.fromkeys((-17, -19), ("failed", "one of the site's hooks ended it")),
    **dict.fromkeys((-24, -25), ("failed", "it used more cores than it asked for")),
    **dict.fromkeys((-26, -27), OVER_MEMORY),
    -28: OVER_CPU_TIME,
    -29: OVER_TIME,
}
TORQUE_STATUSES: dict[int, Cause] = {
    **STATUSES,
    -10: OVER_MEMORY,
    -11: OVER_TIME,
    -12: OVER_CPU_TIME,
    -13: ("node_failure", "its node could not make its cgroups"),
}
TERMINATED = (128 + 15, 256 + 15)  # SIGTERM, as a shell and as PBS report it
SUBSTATE_DELETED, SUBSTATE_FAILED = "91", "93"  # PBS Pro's


def obstacle(job: Record) -> tuple[Fate | None, str]:
    """Why a job waits, with a fate if waiting will not help."""
    comment = job.get("comment", "")
    if _never_runs(job):
        return "refused", comment
    if job.get("job_state") != "H":
        return None, comment
    holds = job.get("Hold_Types", "")
    # A wait for another job shows as a system hold too. A person's hold is theirs to release.
    stuck = "p" in holds or ("s" in holds and "depend" not in job)
    return "held" if stuck else None, comment or f"held (Hold_Types {holds or 'unknown'})"


def ending(job: Record, torque: bool) -> Cause:
    status = integer(job.get("exit_status" if torque else "Exit_status", ""))
    fate, words = _cause(job, status, torque)
    parts = [words, "" if status is None else f"exit status {status}", job.get("comment", "")]
    return fate, "; ".join(filter(None, parts))


def _cause(job: Record, status: int | None, torque: bool) -> Cause:
    comment = job.get("comment", "").lower()
    substate = "" if torque else job.get("substate")
    if status is None and _never_runs(job):
        return "refused", ""
    if "preempted" in comment or "terminated by scheduler@" in comment:
        return "preempted", ""
    if cause := (TORQUE_STATUSES if torque else PRO_STATUSES).get(status or 0):
        return cause
    # Before the status: a job that catches SIGTERM can still exit 0.
    if substate == SUBSTATE_DELETED or " and terminated" in comment:
        return DELETED
    if status == 0:
        return "succeeded", ""
    if status is None:
        if substate == SUBSTATE_FAILED:
            return NODE_DOWN
        return ("failed", "PBS gave no exit status") if "exec_host" in job else DELETED
    # Older servers, Moab and cgroups enforce limits with a plain signal.
    if status > 128 and (cause := _limit_reached(job)):
        return cause
    return DELETED if status in TERMINATED else ("failed", "")


def _limit_reached(job: Record) -> Cause | None:
    for resource, read, cause in (
        ("walltime", clock_seconds, OVER_TIME),
        ("mem", megabytes, OVER_MEMORY),
    ):
        limit = read(job.get(f"Resource_List.{resource}", ""))
        if limit and (read(job.get(f"resources_used.{resource}", "")) or 0) >= limit:
            return cause
    return None


def _never_runs(job: Record) -> bool:
    return "never run" in job.get("comment", "").lower()
