"""The one place where tasks change state, with their events and time measurements."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db import connection
from django.db.models import Count, Max, Min, QuerySet
from django.utils import timezone

from scheduler.models.events import Event
from scheduler.models.measurements import TimeMeasurement, phases_until
from scheduler.models.passes import PLAN, wake
from scheduler.models.rows import insert_for_each, insert_rows, update_rows
from scheduler.models.steps import WAITING, stir
from scheduler.models.tasks import ENDED, State, Task

ANEW = {State.QUEUED, State.DEFINED}
NEXT: dict[str, set[State]] = {
    State.DEFINED: {State.QUEUED, State.FAILED, State.CANCELLED},
    State.QUEUED: {State.DEFINED, State.SCHEDULED, State.FAILED, State.CANCELLED},
    State.SCHEDULED: {State.RUNNING, State.QUEUED, State.FAILED, State.CANCELLED},
    State.RUNNING: {State.QUEUED, *ENDED},
    State.COMPLETED: set(),  # unless it is asked for `again`
    State.FAILED: ANEW,
    State.CANCELLED: ANEW,
}
CROWD = 50  # like tasks, that are moved without being loaded
_MOMENTS = ("waiting_since", "ready_at", "scheduled_at", "started_at", "finished_at")
_MOVED = ("state", "reason_code", "reason", "results", "lane", "stirred", *_MOMENTS)
_COUNTED = ("attempt_count", "failures", "faults", "requeues", "restarts")
_SAVED = (*_MOVED, *_COUNTED, "alone", "failed_on", "checkpoint")
_ALIKE = ("state", "step", "created_at", "not_before", "results", *_MOMENTS)


def earliest_start(task: Task, now: datetime) -> datetime:
    return max(now, task.created_at + timedelta(seconds=task.not_before or 0))


class Moves:
    def __init__(self) -> None:
        self.now = timezone.now()
        self.tasks: dict[int, Task] = {}
        self.events: list[Event] = []
        self.measurements: list[TimeMeasurement] = []
        self.stirring: dict[int, set[int] | None] = {}

    def __call__(
        self,
        task: Task,
        state: State,
        code: str = "",
        reason: str = "",
        *,
        at: datetime | None = None,
        measured: Mapping[str, float] | None = None,
        again: bool = False,
    ) -> bool:
        """Move a task if its state allows that. `measured` has the calculation and overheads."""
        if state not in (ANEW if again and task.ended else NEXT[task.state]):
            return False
        at = at or self.now
        try_ends = state in ENDED or (state in ANEW and task.state != State.DEFINED)
        if try_ends and not task.ended:
            seconds = {**(measured or {})}
            seconds |= phases_until(task, at, seconds.get("calculation"))
            self.measurements.append(TimeMeasurement.new(task_id=task.pk, **seconds))
        if state in ANEW:
            task.waiting_since = at if try_ends else task.waiting_since
            task.ready_at = earliest_start(task, at) if state == State.QUEUED else None
            task.scheduled_at = task.started_at = task.finished_at = None
            task.results = {}
        elif state == State.SCHEDULED:
            task.scheduled_at = at
        elif state == State.RUNNING:
            task.started_at = at
        else:
            task.finished_at = at
            self._stir(task)
        task.state, task.reason_code, task.reason, task.lane_id = state, code, reason, None
        task.stirred = state == State.DEFINED
        self.tasks[task.pk] = task
        self.events.append(Event.new(kind="task", task_id=task.pk, state=state, at=at))
        return True

    def hold(self, task: Task, code: str, reason: str) -> None:
        """Say why a task stays `defined`."""
        task.reason_code, task.reason, task.stirred = code, reason, False
        self.tasks[task.pk] = task
        if code != WAITING:
            self._stir(task)

    def _stir(self, task: Task) -> None:
        if task.step_id:
            numbers = self.stirring.setdefault(task.step_id, set())
            if task.index and numbers is not None:
                numbers.add(task.index)

    def all(self, tasks: QuerySet[Task], state: State, code: str = "", reason: str = "") -> int:
        """Move tasks that a person has chosen, in any number. Gives that number."""
        alike = tasks.order_by().values(*_ALIKE)
        crowds = alike.annotate(size=Count("*"), first=Min("id"), last=Max("id"))
        moved = 0
        for crowd in list(crowds.filter(size__gte=CROWD)):
            same = {name: crowd[name] for name in _ALIKE}
            members = tasks.filter(id__range=(crowd["first"], crowd["last"]), **same)
            # What happens to the first is copied to them all.
            first, own = Task.objects.get(pk=crowd["first"]), Moves()
            if own(first, state, code, reason, at=self.now, again=True):
                for row in (*own.events, *own.measurements):
                    insert_for_each(members, row)
                moved += members.update(**{name: getattr(first, name) for name in _MOVED})
                self.stirring |= dict.fromkeys(own.stirring)
                wake(PLAN)
        rest = tasks.defer("params", "metadata", "sizing")
        return moved + sum(self(task, state, code, reason, again=True) for task in rest)


@contextmanager
def moving() -> Iterator[Moves]:
    """Collect moves and store them in bulk. Read the tasks in the same `writing` block."""
    assert connection.in_atomic_block
    moves = Moves()
    yield moves
    update_rows(list(moves.tasks.values()), _SAVED)
    insert_rows(moves.events)
    insert_rows(moves.measurements)
    stir(moves.stirring)
    if any(task.state == State.QUEUED for task in moves.tasks.values()):
        wake(PLAN)


def enter(tasks: Sequence[Task]) -> None:
    """Store new tasks, each with its first event."""
    assert connection.in_atomic_block
    insert_rows(tasks)
    first = Event.new(kind="task", at=timezone.now())
    insert_rows(first.copy(task_id=task.pk, state=task.state) for task in tasks)
    wake(PLAN)
