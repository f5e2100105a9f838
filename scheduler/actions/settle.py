"""Closes attempts whose outputs are stored, and moves their tasks on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from scheduler.actions.outcomes import CANCELLED, Verdict, judge
from scheduler.catalog import patterns, results
from scheduler.models import Attempt, File, Lane, Outcome, Phase, Sample, State, Task
from scheduler.models.attempts import Stop
from scheduler.models.passes import PLAN, wake
from scheduler.models.rows import insert_rows, update_rows
from scheduler.models.transitions import Moves
from scheduler.storage import files

MOST_FAULTS = 5  # before a task fails though it did nothing wrong
FIRST_PAUSE = timedelta(seconds=5)
_FAULTS = (Outcome.PREEMPTED, Outcome.NODE_FAILURE, Outcome.HELD, Outcome.LOST)
_SAMPLED = (Outcome.SUCCEEDED, Outcome.WALL_TIME, Outcome.PREEMPTED)
SAVED = ("phase", "record", "outcome", "reason", "started_at", "ended_at", "ahead_seconds")


@dataclass(frozen=True)
class Ending:
    verdict: Verdict
    results: dict[str, Any]
    copy_seconds: float = 0.0


def read_ending(attempt: Attempt, outputs: Mapping[str, File], copy_seconds: float = 0) -> Ending:
    """Judge an attempt by its record and its stored outputs."""
    task, record = attempt.task, attempt.record
    reading, last_error = results.Reading({}, "", ""), ""
    if task.spec.readers and record["outcome"] != Outcome.WITHDRAWN:
        values = {"method": task.method, "params": task.params, "inputs": attempt.launch["slots"]}
        reading = results.read(task.spec, values, outputs, lambda path: files.mapped(outputs[path]))
    if record["outcome"] == Outcome.FAILED and "stderr" in outputs:
        with files.mapped(outputs["stderr"]) as content:
            last_error = patterns.text(content[-2000:].strip())
    return Ending(judge(attempt, record, reading, last_error), reading.results, copy_seconds)


def settle(endings: Sequence[tuple[Attempt, Ending]], move: Moves) -> None:
    """The attempts and their tasks must have been read in this `writing` block."""
    if not endings:
        return
    for attempt, ending in endings:
        attempt.phase, attempt.outcome = Phase.CLOSED, ending.verdict.outcome
        attempt.reason, attempt.ended_at = ending.verdict.reason, attempt.ended_at or move.now
        state, code, reason = _next_state(attempt, ending.verdict)
        attempt.task.results = ending.results
        attempt.task.requeues += state == State.QUEUED and attempt.outcome != Outcome.WITHDRAWN
        attempt.task.alone |= attempt.launch["packed"] and attempt.outcome == Outcome.PREEMPTED
        move(attempt.task, state, code, reason, measured=_measured(attempt, ending))
        if state == State.QUEUED and attempt.outcome == Outcome.NODE_FAILURE:
            # A full disk is not mended by the next pass.
            attempt.task.ready_at = move.now + FIRST_PAUSE * 3 ** (attempt.task.faults - 1)
    attempts = [attempt for attempt, _ in endings]
    update_rows(attempts, SAVED)
    insert_rows(_sample(a) for a in attempts if a.outcome in _SAMPLED and "seconds" in a.record)
    _note_pace(attempts, move)
    wake(PLAN)


def without_record(attempts: Sequence[Attempt], outcome: Outcome, move: Moves, **why: str) -> None:
    """Close attempts for which no exit record will come."""
    for attempt in attempts:
        name = (
            Outcome.CANCELLED if attempt.stop == Stop.CANCEL and not attempt.started_at else outcome
        )
        attempt.record = {"outcome": name, "code": name} | (why if name == outcome else {})
    settle([(attempt, read_ending(attempt, {})) for attempt in attempts], move)


def _next_state(attempt: Attempt, verdict: Verdict) -> tuple[State, str, str]:
    task = attempt.task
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
    if verdict.outcome in _FAULTS:
        task.faults += 1
        if task.faults > MOST_FAULTS:
            reason = f"{verdict.reason} That is {task.faults} faults that were not its own."
            return State.FAILED, verdict.code, reason
        return State.QUEUED, verdict.code, verdict.reason
    task.failures += 1
    state = State.QUEUED if task.failures <= task.retries else State.FAILED
    return state, verdict.code, verdict.reason


def _measured(attempt: Attempt, ending: Ending) -> dict[str, float]:
    record = attempt.record
    sent = (attempt.sent_at or attempt.created_at) - attempt.created_at
    return {
        "planning": attempt.launch["planning"],
        "provider": max(sent.total_seconds(), 0),
        "remote_queue": record.get("waited", 0),
        "input_copy": record.get("staging", 0),
        "output_copy": ending.copy_seconds,
    } | ({"calculation": record["seconds"]} if "seconds" in record else {})


def _sample(attempt: Attempt) -> Sample:
    task: Task = attempt.task
    return Sample.new(
        package=task.package,
        method=task.method,
        params=task.params,
        features=task.sizing.get("features", {}),
        resource=attempt.resource_name,
        cores=attempt.cores,
        seconds=attempt.record.get("seconds", 0),
        peak_memory_mb=attempt.record.get("peak_mb", 0),
        cut_short=attempt.outcome != Outcome.SUCCEEDED,
        at=attempt.ended_at or attempt.created_at,
    )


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
        Lane.objects.filter(pk=lane).update(recent_seconds=mean, recent_at=move.now)
