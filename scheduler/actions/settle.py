"""Closes attempts whose outputs are stored, and moves their tasks on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from providers.runner.folder import WORK, matches
from scheduler.actions import suspects
from scheduler.actions.outcomes import CANCELLED, Verdict, judge
from scheduler.catalog import patterns, results
from scheduler.models import Attempt, Estimation, File, Lane, Outcome, Phase, Sample, State, Task
from scheduler.models.attempts import Stop
from scheduler.models.passes import FIT, PLAN, wake, wake_soon
from scheduler.models.prepared import selecting, updating
from scheduler.models.rows import insert_rows, update_rows
from scheduler.models.transitions import Moves
from scheduler.storage import files

MOST_FAULTS = 5  # before a task fails though it did nothing wrong
FIRST_PAUSE = timedelta(seconds=5)
LONGEST_RETRY_SECONDS = 3600
MOST_SHUNNED = 5  # nodes
_FAULTS = (Outcome.PREEMPTED, Outcome.NODE_FAILURE, Outcome.HELD, Outcome.LOST)
_CUT_OFF = (Outcome.WALL_TIME, Outcome.PREEMPTED)
_RESTART = "checkpoint"
_SAMPLED = (Outcome.SUCCEEDED, *_CUT_OFF, Outcome.OUT_OF_MEMORY)
SAVED = ("phase", "record", "outcome", "reason", "started_at", "ended_at", "ahead_seconds")

_estimations = selecting(lambda tasks: Estimation.objects.filter(task__in=tasks))
_set_pace = updating(
    lambda lane, seconds, now: (
        Lane.objects.filter(pk=lane),
        {"recent_seconds": seconds, "recent_at": now},
    )
)


@dataclass(frozen=True)
class Ending:
    verdict: Verdict
    results: dict[str, Any]
    copy_seconds: float = 0.0
    saved: bool = False  # it has left a checkpoint


def read_ending(attempt: Attempt, outputs: Mapping[str, File], copy_seconds: float = 0) -> Ending:
    """Judge an attempt by its record and its stored outputs."""
    task, record = attempt.task, attempt.record
    if attempt.stop == Stop.PREEMPT and record["outcome"] == Outcome.CANCELLED:
        record |= {"outcome": Outcome.PREEMPTED, "code": "made_room"}
    reading, last_error = results.Reading({}, "", ""), ""
    if task.spec.readers and record["outcome"] != Outcome.WITHDRAWN:
        values = {"method": task.method, "params": task.params, "inputs": attempt.launch["slots"]}
        reading = results.read(task.spec, values, outputs, lambda path: files.mapped(outputs[path]))
    if record["outcome"] == Outcome.FAILED and "stderr" in outputs:
        with files.mapped(outputs["stderr"]) as content:
            last_error = patterns.text(content[-2000:].strip())
    checkpoint = task.spec.checkpoint
    saved = checkpoint is not None and any(
        file.size and matches(path.removeprefix(WORK), checkpoint.files)
        for path, file in outputs.items()
        if path.startswith(WORK)
    )
    verdict = judge(attempt, record, reading, last_error)
    if checkpoint and verdict.outcome == Outcome.WALL_TIME:
        left = (
            "and left a checkpoint" if saved else "but left no checkpoint. Ask for more wall_time"
        )
        verdict = replace(verdict, reason=f"It was told to stop before its wall time, {left}.")
    return Ending(verdict, reading.results, copy_seconds, saved)


def settle(endings: Sequence[tuple[Attempt, Ending]], move: Moves) -> None:
    """The attempts and their tasks must have been read in this `writing` block."""
    if not endings:
        return
    for attempt, ending in endings:
        attempt.phase, attempt.outcome = Phase.CLOSED, ending.verdict.outcome
        attempt.reason, attempt.ended_at = ending.verdict.reason, attempt.ended_at or move.now
        state, code, reason = _next_state(attempt, ending)
        attempt.task.results = ending.results
        attempt.task.requeues += state == State.QUEUED and attempt.outcome != Outcome.WITHDRAWN
        pilot_ended = attempt.outcome == Outcome.PREEMPTED and attempt.stop != Stop.PREEMPT
        attempt.task.alone |= attempt.launch["packed"] and pilot_ended
        move(attempt.task, state, code, reason, measured=_measured(attempt, ending))
        _note_checkpoint(attempt, ending)
        if state == State.QUEUED:
            _put_off(attempt, code, move.now)
    attempts = [attempt for attempt, _ in endings]
    update_rows(attempts, SAVED)
    insert_rows(_sample(*each) for each in endings if _is_sample(each[0]))
    _note_errors(attempts)
    _note_pace(attempts, move)
    suspects.note(attempts, move.now)
    wake(PLAN)
    wake_soon(FIT)


def without_record(attempts: Sequence[Attempt], outcome: Outcome, move: Moves, **why: str) -> None:
    """Close attempts for which no exit record will come."""
    for attempt in attempts:
        name = (
            Outcome.CANCELLED if attempt.stop == Stop.CANCEL and not attempt.started_at else outcome
        )
        attempt.record = {"outcome": name, "code": name} | (why if name == outcome else {})
    settle([(attempt, read_ending(attempt, {})) for attempt in attempts], move)


def _next_state(attempt: Attempt, ending: Ending) -> tuple[State, str, str]:
    task, verdict = attempt.task, ending.verdict
    if verdict.outcome == Outcome.SUCCEEDED:
        return State.COMPLETED, "", ""
    if attempt.stop == Stop.CANCEL or verdict.outcome == Outcome.CANCELLED:
        ours = attempt.stop == Stop.CANCEL or verdict.code == "cancelled"
        return (
            (State.CANCELLED, "cancelled", CANCELLED)
            if ours
            else (State.CANCELLED, verdict.code, verdict.reason)
        )
    if verdict.outcome == Outcome.WITHDRAWN:
        return State.QUEUED, "", ""
    if ending.saved and verdict.outcome in _CUT_OFF:
        assert task.spec.checkpoint
        if task.restarts < task.spec.checkpoint.most:
            task.restarts += 1
            return State.QUEUED, _RESTART, "It goes on from its checkpoint."
        if attempt.stop != Stop.PREEMPT:  # making room for an urgent task fails none
            times = f"{task.restarts} times, the most for its package"
            more = f"It has gone on from a checkpoint {times}. Retry it to go on."
            return State.FAILED, verdict.code, f"{verdict.reason} {more}"
    if verdict.outcome in _FAULTS:
        task.faults += 1
        if task.faults > MOST_FAULTS:
            reason = f"{verdict.reason} That is {task.faults} faults that were not its own."
            return State.FAILED, verdict.code, reason
        return State.QUEUED, verdict.code, verdict.reason
    task.failures += 1
    state = State.QUEUED if task.failures <= task.retries else State.FAILED
    return state, verdict.code, verdict.reason


def _note_checkpoint(attempt: Attempt, ending: Ending) -> None:
    """After its own failure a task starts afresh: the checkpoint may be what is wrong."""
    if attempt.outcome in (Outcome.SUCCEEDED, Outcome.FAILED):
        attempt.task.checkpoint = None
    elif ending.saved:
        attempt.task.checkpoint = attempt.pk


def _put_off(attempt: Attempt, code: str, now: datetime) -> None:
    """What has just failed is seldom mended by the next pass, or on the same node."""
    task = attempt.task
    if attempt.outcome == Outcome.NODE_FAILURE:
        task.ready_at = now + FIRST_PAUSE * 3 ** (task.faults - 1)
    elif code != _RESTART and attempt.outcome not in (Outcome.WITHDRAWN, *_FAULTS):
        seconds = min(task.retry_delay * 2 ** (task.failures - 1), LONGEST_RETRY_SECONDS)
        task.ready_at = now + timedelta(seconds=seconds)
    if attempt.outcome in (*suspects.TELLING, Outcome.OUT_OF_MEMORY):
        nodes = [f"{attempt.resource_name}/{hold['node']}" for hold in attempt.launch["holds"]]
        task.failed_on = list(dict.fromkeys([*nodes, *task.failed_on]))[:MOST_SHUNNED]


def _measured(attempt: Attempt, ending: Ending) -> dict[str, float]:
    record = attempt.record
    sent = (attempt.sent_at or attempt.created_at) - attempt.created_at
    return {
        "cores": attempt.cores,
        "estimation": attempt.launch.get("estimation", 0),
        "planning": attempt.launch["planning"],
        "provider": max(sent.total_seconds(), 0),
        "remote_queue": record.get("waited", 0),
        "input_copy": record.get("staging", 0),
        "output_copy": ending.copy_seconds,
    } | ({"calculation": record["seconds"]} if "seconds" in record else {})


def _is_sample(attempt: Attempt) -> bool:
    """The part of a run that comes after a checkpoint says nothing of the whole."""
    whole = not attempt.launch["restart"]
    return whole and attempt.outcome in _SAMPLED and "seconds" in attempt.record


def _sample(attempt: Attempt, ending: Ending) -> Sample:
    task: Task = attempt.task
    measured, waited = _measured(attempt, ending), None
    if attempt.job_id and not attempt.launch["packed"] and attempt.sent_at and attempt.started_at:
        waited = max((attempt.started_at - attempt.sent_at).total_seconds(), 0)
    return Sample.new(
        package=task.package.lower(),
        method=task.method,
        params=task.params,
        features=task.sizing.get("features", {}),
        resource=attempt.resource_name,
        cores=attempt.cores,
        seconds=attempt.record.get("seconds", 0),
        peak_memory_mb=attempt.record.get("peak_mb", 0),
        cut_short=attempt.outcome != Outcome.SUCCEEDED,
        person=task.owner_id,
        wall_time=task.wall_time,
        wait_seconds=waited,
        copy_seconds=sum(measured[name] for name in ("provider", "input_copy", "output_copy")),
        at=attempt.ended_at or attempt.created_at,
    )


def _note_errors(attempts: Sequence[Attempt]) -> None:
    actual = {
        (each.task_id, each.number): max(each.record["seconds"], 1e-3)
        for each in attempts
        if each.estimate and each.outcome == Outcome.SUCCEEDED and _is_sample(each)
    }
    rows = _estimations({task for task, _ in actual}) if actual else []
    rows = [row for row in rows if (row.task_id, row.attempt_number) in actual]
    for row in rows:
        row.actual_seconds = seconds = actual[row.task_id, row.attempt_number]
        row.error = row.seconds / seconds - 1
    update_rows(rows, ["actual_seconds", "error"])


def _note_pace(attempts: Sequence[Attempt], move: Moves) -> None:
    """Tell each lane how long its tasks hold their cores, so that short ones are handed ahead."""
    spans: dict[int, list[float]] = defaultdict(list)
    for attempt in attempts:
        if attempt.outcome in (Outcome.SUCCEEDED, Outcome.FAILED) and "started" in attempt.record:
            spans[attempt.lane_id].append(
                max(attempt.record["ended"] - attempt.record["started"], 1e-4)
            )
    for lane, seconds in spans.items():
        mean = sum(seconds) / len(seconds)
        _set_pace(lane, mean, move.now)
