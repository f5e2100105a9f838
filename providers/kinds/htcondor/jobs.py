"""Jobs, as condor_q and condor_history tell of them."""

import re
from collections.abc import Sequence
from typing import Literal

from providers.found import Fate, FoundJob
from providers.kinds.htcondor.ads import Ad
from providers.kinds.htcondor.submission import QUEUE, WALL_TIME

ATTRIBUTES = (
    *("ClusterId", "ProcId", "JobBatchName", "Cmd", "Owner", "JobStatus", QUEUE, WALL_TIME),
    *("RequestCpus", "CpusProvisioned", "RemoteHost", "LastRemoteHost", "NumJobStarts"),
    *("QDate", "JobCurrentStartDate", "EnteredCurrentStatus", "AllowedExecuteDuration"),
    *("HoldReason", "HoldReasonCode", "HoldReasonSubCode", "RemoveReason", "VacateReason"),
    *("LastHoldReason", "LastHoldReasonCode", "LastHoldReasonSubCode", "LastJobStatus"),
    *("LastRejMatchReason", "ExitCode", "ExitBySignal", "ExitSignal"),
)
IDLE, RUNNING, REMOVED, COMPLETED, HELD, TRANSFERRING, SUSPENDED = range(1, 8)
STATUSES = ("Idle", "Running", "Removed", "Completed", "Held", "Transferring output", "Suspended")
OUT_OF_RESOURCES, DISK, TOO_LONG = 34, 104, (46, 47)  # codes of holds; DISK is a subcode
# A site's own policies have no codes of their own, only words.
MEMORY = re.compile(r"memory|\bOOM\b|ResidentSetSize", re.I)
TIME = re.compile(r"wall.?(time|clock)|run.?time|time limit|(execute|job) duration", re.I)

State = Literal["waiting", "running", "ended", "unknown"]


def read(ads: Sequence[Ad], past: bool) -> list[FoundJob]:
    return [_job(ad, past) for ad in ads if ad.number("ClusterId")]


def _job(ad: Ad, past: bool) -> FoundJob:
    status = ad.number("JobStatus")
    state, fate, reason = _state(ad, status)
    if past:
        state = "ended"
    slot = ad.text("RemoteHost") or (ad.text("LastRemoteHost") if fate else "")
    return FoundJob(
        f"{ad.number('ClusterId')}.{ad.number('ProcId')}",
        ad.text("JobBatchName") or ad.text("Cmd").rpartition("/")[2],
        state,
        STATUSES[status - 1] if IDLE <= status <= SUSPENDED else f"JobStatus {status}",
        fate,
        reason,
        owner=ad.text("Owner"),
        queue=ad.text(QUEUE),
        cores=ad.number("CpusProvisioned") or ad.number("RequestCpus"),
        nodes=(slot.rpartition("@")[2],) if slot else (),
        wall_time=ad.number(WALL_TIME) or ad.number("AllowedExecuteDuration") or None,
        submitted_at=ad.moment("QDate"),
        started_at=ad.moment("JobCurrentStartDate"),
        ended_at=ad.moment("EnteredCurrentStatus") if state == "ended" else None,
    )


def _state(ad: Ad, status: int) -> tuple[State, Fate | None, str]:
    if status == IDLE and ad.number("NumJobStarts"):
        return "waiting", *_eviction(ad)
    if status == IDLE:
        return "waiting", None, ad.text("LastRejMatchReason").strip()
    if status in (RUNNING, TRANSFERRING, SUSPENDED):
        return "running", None, ""
    if status == HELD:
        return "waiting", *_hold(ad, "HoldReason")
    if status == REMOVED:
        # It keeps its slot until its processes are gone.
        return "running" if ad.text("RemoteHost") else "ended", *_removal(ad)
    if status == COMPLETED:
        if ad.number("ExitBySignal"):
            return "ended", "failed", f"killed by signal {ad.number('ExitSignal')}"
        if (code := ad.number("ExitCode", -1)) < 0:
            return "ended", None, ""
        return "ended", "failed" if code else "succeeded", f"exit status {code}"
    return "unknown", None, ""


def _eviction(ad: Ad) -> tuple[Fate, str]:
    reason = ad.text("VacateReason") or "it was evicted from its node"
    lost = re.search(r"reconnect|disconnect|\blease", reason, re.I)
    return "node_failure" if lost else "preempted", reason


def _hold(ad: Ad, name: str) -> tuple[Fate, str]:
    code, reason = ad.number(f"{name}Code"), ad.text(name)
    if code == OUT_OF_RESOURCES:
        disk = ad.number(f"{name}SubCode") == DISK or "disk" in reason.lower()
        return "held" if disk else "out_of_memory", reason
    if code in TOO_LONG:
        return "wall_time", reason
    return _limit(reason) or "held", reason


def _removal(ad: Ad) -> tuple[Fate, str]:
    # A job that was held or evicted is then removed by us, which is not why it ended.
    if ad.number("LastJobStatus") == IDLE and ad.number("NumJobStarts"):
        return _eviction(ad)
    if ad.number("LastJobStatus") == HELD:
        return _hold(ad, "HoldReason" if ad.text("HoldReason") else "LastHoldReason")
    reason = ad.text("RemoveReason")
    if WALL_TIME not in reason:
        return _limit(reason) or "cancelled", reason
    # The reason quotes the whole expression, with any condition that an admin has added.
    limit = ad.number(WALL_TIME)
    if ad.number("EnteredCurrentStatus") - ad.number("JobCurrentStartDate") >= limit:
        return "wall_time", f"it ran for longer than its {limit} seconds"
    return "cancelled", reason


def _limit(reason: str) -> Fate | None:
    # Neither a user's name nor a path in a file error says anything about limits.
    words = re.sub(r"\(by user [^)]*\)|\S*/\S*", "", reason)
    return "out_of_memory" if MEMORY.search(words) else "wall_time" if TIME.search(words) else None
