"""The one place where tasks change state, with their events and time measurements."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db import connection
from django.utils import timezone

from scheduler.models.events import Event
from scheduler.models.measurements import TimeMeasurement, phases_until
from scheduler.models.passes import PLAN, wake
from scheduler.models.rows import insert_rows, update_rows
from scheduler.models.tasks import ENDED, State, Task

NEXT: dict[str, set[str]] = {
    State.DEFINED: {State.QUEUED, State.CANCELLED},
    State.QUEUED: {State.SCHEDULED, State.FAILED, State.CANCELLED},
    State.SCHEDULED: {State.RUNNING, State.QUEUED, State.FAILED, State.CANCELLED},
    State.RUNNING: {State.QUEUED, *ENDED},
    State.COMPLETED: set(),
    State.FAILED: {State.QUEUED},
    State.CANCELLED: {State.QUEUED},
}
_SAVED = (
    *("state", "reason_code", "reason", "results", "lane", "attempt_count", "failures", "faults"),
    *(
        "requeues",
        "alone",
        "waiting_since",
        "ready_at",
        "scheduled_at",
        "started_at",
        "finished_at",
    ),
)


def earliest_start(task: Task, now: datetime) -> datetime:
    return max(now, task.created_at + timedelta(seconds=task.not_before or 0))


class Moves:
    def __init__(self) -> None:
        self.now = timezone.now()
        self.tasks: dict[int, Task] = {}
        self.events: list[Event] = []
        self.measurements: list[TimeMeasurement] = []

    def __call__(
        self,
        task: Task,
        state: State,
        code: str = "",
        reason: str = "",
        *,
        at: datetime | None = None,
        measured: Mapping[str, float] | None = None,
    ) -> bool:
        """Move a task if its state allows that. `measured` has the calculation and overheads."""
        if state not in NEXT[task.state]:
            return False
        at = at or self.now
        try_ends = state in ENDED or (state == State.QUEUED and task.state != State.DEFINED)
        if try_ends and not task.ended:
            seconds = {**(measured or {})}
            seconds |= phases_until(task, at, seconds.get("calculation"))
            self.measurements.append(TimeMeasurement.new(task_id=task.pk, **seconds))
        if state == State.QUEUED:
            task.waiting_since = at if try_ends else task.waiting_since
            task.ready_at = earliest_start(task, at)
            task.scheduled_at = task.started_at = task.finished_at = None
            task.results = {}
        elif state == State.SCHEDULED:
            task.scheduled_at = at
        elif state == State.RUNNING:
            task.started_at = at
        else:
            task.finished_at = at
        task.state, task.reason_code, task.reason, task.lane_id = state, code, reason, None
        self.tasks[task.pk] = task
        self.events.append(Event.new(kind="task", task_id=task.pk, state=state, at=at))
        return True


@contextmanager
def moving() -> Iterator[Moves]:
    """Collect moves and store them in bulk. Read the tasks in the same `writing` block."""
    assert connection.in_atomic_block
    moves = Moves()
    yield moves
    update_rows(list(moves.tasks.values()), _SAVED)
    insert_rows(moves.events)
    insert_rows(moves.measurements)
    if any(task.state == State.QUEUED for task in moves.tasks.values()):
        wake(PLAN)


def enter(tasks: Sequence[Task]) -> None:
    """Store new tasks, each with its first event."""
    assert connection.in_atomic_block
    insert_rows(tasks)
    events = [Event.new(kind="task", task_id=t.pk, state=t.state, at=t.created_at) for t in tasks]
    insert_rows(events)
    wake(PLAN)
