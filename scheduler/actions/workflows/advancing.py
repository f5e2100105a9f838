"""Moves all workflows on, as far as their ended tasks allow. Anyone may call it, at any time."""

import time

from django.utils import timezone

from scheduler.actions.workflows import releasing
from scheduler.actions.workflows.expanding import expand
from scheduler.actions.workflows.review import review
from scheduler.actions.workflows.summary import summaries
from scheduler.models import Event, Step, Workflow
from scheduler.models.passes import EXPAND, PLAN, wake
from scheduler.models.prepared import selecting
from scheduler.models.writing import writing

TURN_SECONDS = 0.2  # of the write lock
SLOW_TURN_SECONDS = 3.0  # for one step, before the next has its turn

_workflows = selecting(lambda ids: Workflow.objects.filter(pk__in=ids))


def advance() -> bool:
    """The quick part. Call it inside `writing`. True if more is left."""
    until = time.monotonic() + TURN_SECONDS
    touched: dict[int, bool] = {}  # by workflow: whether a task of it is surely under way
    more = True
    while more and time.monotonic() < until:
        steps, more = review()
        for step in steps:
            touched[step.workflow_id] = touched.get(step.workflow_id) or vars(step)["moving"]
        if not more and (tasks := releasing.stirred(False)):
            gates = releasing.gates(tasks)
            prepared = releasing.prepare(releasing.needing(tasks, gates), until)
            more = releasing.release(tasks, gates, prepared)
            for task in tasks:
                assert task.workflow_id
                touched[task.workflow_id] = touched.get(task.workflow_id) or task.state == "queued"
    _tell(touched)
    return more


def _tell(touched: dict[int, bool]) -> None:
    """Keep each workflow's state for lists, and raise an event when it changes."""
    workflows = _workflows(touched) if touched else []
    resting = summaries([each for each in workflows if not touched[each.pk]])
    for workflow in workflows:
        state = resting[workflow.pk].state if workflow.pk in resting else "running"
        if state != workflow.state and state != "queued":
            Workflow.objects.filter(pk=workflow.pk).update(state=state)
            Event.objects.create(kind="workflow", workflow=workflow, state=state, at=timezone.now())


def advance_slowly() -> bool:
    """Make tasks, and gather files. Never call it inside `writing`. True if more may be left."""
    due = list(Step.objects.filter(due=True).order_by("id").values_list("id", flat=True))
    for step in due:
        expand(step, time.monotonic() + SLOW_TURN_SECONDS)
    tasks = releasing.stirred(True)
    if tasks:
        wanting = releasing.needing(tasks, releasing.gates(tasks))
        prepared = releasing.prepare(wanting, time.monotonic() + SLOW_TURN_SECONDS)
        with writing():
            still = releasing.stirred(True)
            gates = releasing.gates(still)
            # What was gathered before a retry is out of date.
            rounds = {task.pk: task.step.workflow.rounds for task in tasks if task.step}
            still = [t for t in still if t.step and t.step.workflow.rounds == rounds.get(t.pk)]
            releasing.release(still, gates, prepared)
            Step.objects.filter(pk__in={task.step_id or 0 for task in still}).update(stirred=True)
            wake(PLAN)
    return bool(due or tasks)


def expand_now(workflow: Workflow, seconds: float) -> None:
    """So that the answer to a submission finds its tasks stored. The workers do what is left."""
    until = time.monotonic() + seconds
    try:
        while time.monotonic() < until:
            if workflow.steps.filter(stirred=True).exists():
                with writing():
                    advance()
            step = (
                workflow.steps.filter(due=True).order_by("id").values_list("id", flat=True).first()
            )
            if step is None:
                return
            expand(step, until)
    finally:
        if workflow.steps.filter(due=True).exists():
            with writing():
                wake(EXPAND)
