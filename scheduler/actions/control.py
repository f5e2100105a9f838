"""What a person does to tasks. Each takes a set of them, and gives the number that it changed."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from scheduler.actions import lanes, settle
from scheduler.actions.outcomes import CANCELLED
from scheduler.actions.submit import Submission, check_size
from scheduler.actions.workflows.advancing import advance
from scheduler.actions.workflows.maker import filled, templates_of
from scheduler.actions.workflows.reopening import reopen
from scheduler.actions.workflows.request import StepRequest
from scheduler.catalog import placeholders
from scheduler.models import Attempt, Outcome, State, Step, Task, TaskInput
from scheduler.models.attempts import Stop
from scheduler.models.passes import DRIVE, FETCH, PLAN, pass_name, wake
from scheduler.models.rows import update_rows
from scheduler.models.steps import MANUAL, WAITING, stir
from scheduler.models.tasks import ENDED
from scheduler.models.transitions import moving
from scheduler.models.writing import writing
from scheduler.problems import parse

_CANCELLING = "Being cancelled: waiting for its resource to confirm."
_AFRESH = {"failures": 0, "faults": 0, "restarts": 0}


def cancel(tasks: QuerySet[Task]) -> int:
    """A task that was handed to a resource ends only when that confirms it."""
    with writing(), moving() as move:
        handed = tasks.filter(state__in=[State.SCHEDULED, State.RUNNING])
        attempts = Attempt.objects.open().filter(task__in=handed)
        wake(*{pass_name(DRIVE, each) for each in attempts.values_list("resource", flat=True)})
        attempts.update(stop=Stop.CANCEL)
        waiting = tasks.filter(state__in=[State.DEFINED, State.QUEUED])
        return handed.update(reason_code="cancelling", reason=_CANCELLING) + move.all(
            waiting, State.CANCELLED, "cancelled", CANCELLED
        )


def start(tasks: QuerySet[Task], params: Mapping[str, Any] | None = None) -> int:
    """Only those whose turn has come. `params` are changed first."""
    with writing():
        held = tasks.filter(state=State.DEFINED, reason_code=MANUAL, stirred=False)
        if params:
            _change_params(list(held.select_related("owner")), params)
        held.update(approved=True)
        stir(dict.fromkeys(filter(None, held.values_list("step", flat=True).distinct()), ()))
        return _queue(held)


def retry(tasks: QuerySet[Task]) -> int:
    return _again(tasks.filter(state__in=[State.FAILED, State.CANCELLED]))


def rerun(tasks: QuerySet[Task]) -> int:
    """As `retry`, and completed ones too."""
    return _again(tasks.filter(state__in=ENDED))


def set_priority(tasks: QuerySet[Task], priority: str) -> int:
    """The caller checks the right to it."""
    with writing():
        open_ = tasks.exclude(state=State.COMPLETED)
        changed = open_.count()
        open_.exclude(priority=priority).update(priority=priority, lane=None)
        wake(PLAN)
        return changed


def give_up(tasks: QuerySet[Task]) -> int:
    """An admin's word that attempts are lost, for a resource that will not answer again."""
    with writing(), moving() as move:
        attempts = list(Attempt.objects.open().filter(task__in=tasks).with_tasks())
        settle.without_record(attempts, Outcome.LOST, move)
        return len(attempts)


def _again(tasks: QuerySet[Task]) -> int:
    with writing():
        steps = set(tasks.exclude(step=None).order_by().values_list("step", flat=True).distinct())
        reopen(steps)
        tasks.exclude(**_AFRESH).update(**_AFRESH)
        # In a workflow it waits again for the steps before it, and for its person.
        unstarted = Q(launch="manual", approved=False, step__isnull=False)
        with moving() as move:
            held = tasks.filter(Q(step__waits=True) | unstarted)
            changed = move.all(held, State.DEFINED, WAITING, "Waiting for its turn.")
        changed += _queue(tasks)
        if steps:
            advance()
        return changed


def _queue(tasks: QuerySet[Task]) -> int:
    unfetched = Exists(TaskInput.objects.filter(task=OuterRef("pk"), file=None))
    with moving() as move:
        fetching = [task for task in tasks.filter(unfetched) if move(task, State.QUEUED)]
        for task in fetching:
            task.ready_at = None
        if fetching:
            wake(FETCH)
        return len(fetching) + move.all(tasks.filter(~unfetched), State.QUEUED)


def _change_params(tasks: list[Task], params: Mapping[str, Any]) -> None:
    check_size("params", params)
    following = cache(lambda step: _templates_with(params, Step.objects.get(pk=step)))
    for owner in {task.owner for task in tasks}:
        submission = Submission(owner)
        for task in (task for task in tasks if task.owner_id == owner.pk):
            spec = task.spec
            free = task.params.keys() - spec.params.keys()
            task.params = spec.parameters.complete({**task.params, **params}, free)
            if task.step_id:
                task.params |= filled(spec, following(task.step_id), task)
            submission.inputs.measure(task, spec, list(task.inputs.select_related("working")))
            submission.check_possible(lanes.demand_of(task, spec, submission.site))
    update_rows(tasks, ["params", "sizing"])


def _templates_with(changed: Collection[str], step: Step) -> dict[str, Any]:
    """The other parameters whose placeholders name a changed one."""
    templates = templates_of(parse(StepRequest, step.request), step.swept, step.definition.spec)
    return {
        name: value
        for name, value in templates.items()
        if name not in changed and not placeholders.names_in(value).isdisjoint(changed)
    }
