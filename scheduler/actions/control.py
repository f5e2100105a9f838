"""Cancel, start, retry and give up. Each takes a set of tasks, and gives those it changed."""

from django.db.models import QuerySet

from scheduler.actions import settle
from scheduler.actions.outcomes import CANCELLED
from scheduler.models import Attempt, Outcome, State, Task, TaskInput
from scheduler.models.attempts import Stop
from scheduler.models.passes import DRIVE, FETCH, pass_name, wake
from scheduler.models.rows import update_rows
from scheduler.models.transitions import moving
from scheduler.models.writing import writing

_CANCELLING = "cancelling", "Being cancelled: waiting for its resource to confirm."


def cancel(tasks: QuerySet[Task]) -> list[Task]:
    """A task that was handed to a resource ends only when that confirms it."""
    with writing(), moving() as move:
        handed = list(tasks.filter(state__in=[State.SCHEDULED, State.RUNNING]))
        for task in handed:
            task.reason_code, task.reason = _CANCELLING
        update_rows(handed, ["reason_code", "reason"])
        attempts = Attempt.objects.open().filter(task__in=tasks)
        wake(*{pass_name(DRIVE, each) for each in attempts.values_list("resource", flat=True)})
        attempts.update(stop=Stop.CANCEL)
        waiting = tasks.filter(state__in=[State.DEFINED, State.QUEUED])
        return handed + [
            task for task in waiting if move(task, State.CANCELLED, "cancelled", CANCELLED)
        ]


def start(tasks: QuerySet[Task]) -> list[Task]:
    return _queue(tasks.filter(state=State.DEFINED))


def retry(tasks: QuerySet[Task]) -> list[Task]:
    return _queue(tasks.filter(state__in=[State.FAILED, State.CANCELLED]))


def give_up(tasks: QuerySet[Task]) -> list[Task]:
    """An admin's word that attempts are lost, for a resource that will not answer again."""
    with writing(), moving() as move:
        attempts = list(Attempt.objects.open().filter(task__in=tasks).with_tasks())
        settle.without_record(attempts, Outcome.LOST, move)
        return [attempt.task for attempt in attempts]


def _queue(tasks: QuerySet[Task]) -> list[Task]:
    with writing(), moving() as move:
        unfetched = TaskInput.objects.filter(task__in=tasks, file=None)
        fetching = set(unfetched.values_list("task", flat=True))
        queued = [task for task in tasks if move(task, State.QUEUED)]
        for task in queued:
            task.failures = task.faults = 0
            if task.pk in fetching:
                task.ready_at = None
        if fetching:
            wake(FETCH)
        return queued
