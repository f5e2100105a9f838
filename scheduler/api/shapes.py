"""Tasks as REST shows them. Plain functions: serializers are too slow for long lists."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from scheduler.actions.submit import AS_GIVEN, Draft
from scheduler.models import Attempt, Job, State, Task, TaskInput, TimeMeasurement
from scheduler.models.measurements import times_of
from scheduler.planning.site import UNNUMBERED

_FIELDS = (
    "id",
    "package",
    "method",
    "params",
    "resource",
    "options",
    *AS_GIVEN,
    "state",
    "results",
    "requeues",
    "restarts",
    "index",
    "count",
)
_OF_A_JOB = ("id", "native_id", "pilot", "state", "raw_state")
_OF_AN_ESTIMATE = ("seconds", "low", "high", "source")
_MOMENTS = ("created_at", "started_at", "finished_at")


def with_details(tasks: QuerySet[Task]) -> QuerySet[Task]:
    return tasks.select_related("owner", "submitted_by", "project", "lane", "step").defer(
        "step__request", "step__axes"
    )


def stored_tasks(tasks: Sequence[Task]) -> list[dict[str, Any]]:
    """A fixed number of queries, however many tasks."""
    ids = [task.pk for task in tasks]
    inputs, attempts, measurements = (
        _by_task(model.objects.filter(task__in=ids))
        for model in (TaskInput, Attempt, TimeMeasurement)
    )
    job_ids = {attempt.job_id for own in attempts.values() for attempt in own if attempt.job_id}
    read = ("native_id", "pool", "script", "state", "raw_state", "running_since")
    jobs = Job.objects.only(*read).in_bulk(job_ids)
    for attempt in (attempt for own in attempts.values() for attempt in own if attempt.job_id):
        attempt.job = jobs[attempt.job_id]
    now = timezone.now()
    return [
        _task(t, inputs.get(t.pk, []), attempts.get(t.pk, []), measurements.get(t.pk, []), now)
        for t in tasks
    ]


def _by_task(rows: Iterable[Any]) -> dict[int, list[Any]]:
    grouped: dict[int, list[Any]] = {}
    for row in rows:
        grouped.setdefault(row.task_id, []).append(row)
    return grouped


def new_tasks(drafts: Sequence[Draft]) -> list[dict[str, Any]]:
    now = timezone.now()
    return [_task(draft.task, draft.inputs, [], [], now) for draft in drafts]


def _task(
    task: Task,
    inputs: list[TaskInput],
    attempts: list[Attempt],
    measurements: list[TimeMeasurement],
    now: datetime,
) -> dict[str, Any]:
    code, reason = task.why
    exact = task.min_cores == task.max_cores
    return {
        **{name: getattr(task, name) for name in (*_FIELDS, *_MOMENTS)},
        "reason": reason,
        "reason_code": code,
        "meets_deadline": _meets_deadline(task),
        "units": {name: task.spec.results[name].unit for name in task.results},
        "cores": task.min_cores if exact else {"min": task.min_cores, "max": task.max_cores},
        "inputs": {entry.slot: _input(entry) for entry in inputs if entry.slot},
        "files": [_input(entry) for entry in inputs if not entry.slot],
        "owner": task.owner.username,
        "submitted_by": task.submitted_by.username,
        "project": task.project.name if task.project else None,
        "version": "" if task.version == UNNUMBERED else task.version,
        "program": task.program_id and {"file": task.program_id, "run": task.program_run or None},
        "workflow": task.workflow_id,
        "step": task.step.name if task.step else None,
        "times": times_of(task, measurements, now),
        "attempts": [_attempt(attempt) for attempt in attempts],
    }


def _meets_deadline(task: Task) -> bool | None:
    if task.due is not None and task.finished_at:
        return task.state == State.COMPLETED and task.finished_at.timestamp() <= task.due
    return task.deadline_state == "on_time" if task.deadline_state else None


def _input(entry: TaskInput) -> dict[str, Any]:
    return {"as": entry.path} | ({"url": entry.url} if entry.url else {"file": entry.file_id})


def _attempt(attempt: Attempt) -> dict[str, Any]:
    launch, record, job = attempt.launch, attempt.record, attempt.job
    return {
        "number": attempt.number,
        "resource": attempt.resource_name,
        "version": attempt.version,
        "outcome": attempt.outcome or None,
        "exit_code": attempt.exit_code,
        "reason": attempt.reason,
        "allocations": [
            {**hold, "cores": cores, "first_core": None if index else record.get("first_core")}
            | ({"node": None} if job and job.unplaced else {})
            for index, (hold, cores) in enumerate(
                zip(launch["holds"], launch["cores"], strict=True)
            )
        ],
        "job": job and {name: getattr(job, name) for name in _OF_A_JOB},
        "script": job.script if job else None,
        "commands": attempt.commands,
        "inputs": {entry["path"]: entry["sha256"] for entry in launch["inputs"]},
        "edits": launch["edits"],
        "estimate": attempt.estimate and {name: attempt.estimate[name] for name in _OF_AN_ESTIMATE},
        "seconds": record.get("seconds"),
        "cpu_seconds": record.get("cpu_seconds"),
        "peak_memory_mb": record.get("peak_mb"),
        "started_at": attempt.started_at,
        "ended_at": attempt.ended_at,
    }
