"""Makes the tasks of steps that have many, some thousands in each transaction.

The step holds all that this needs and how far it has come, so anyone can go on with it.
"""

import time
from collections.abc import Iterator

from django.db.models import Q, QuerySet, Sum
from django.utils import timezone
from pydantic_core import to_json

from scheduler.actions.outcomes import CANCELLED
from scheduler.actions.submit import Draft, Submission
from scheduler.actions.workflows import fanning
from scheduler.actions.workflows.maker import Maker
from scheduler.actions.workflows.mishaps import as_refusals
from scheduler.actions.workflows.request import MOST_TASKS, StepRequest
from scheduler.actions.workflows.review import waiting_for
from scheduler.actions.workflows.sweeping import too_many
from scheduler.models import Link, State, Step, Task
from scheduler.models.passes import PLAN, wake
from scheduler.models.rows import insert_rows
from scheduler.models.steps import MANUAL, WAITING, stir_followers
from scheduler.models.tasks import MOVING
from scheduler.models.writing import writing
from scheduler.problems import Refused, parse
from scheduler.sweeps import axes

FIRST_BATCH, BATCH = 500, 5000
BATCH_BYTES = 16 << 20
INPUT_BYTES = 1000  # what the row of an input counts as


def join(task: Task, step: Step) -> None:
    """Make a new task the step's, held if the step comes after others."""
    task.step_id, task.workflow_id = step.pk, step.workflow_id
    task.after_seconds = step.after_seconds
    if step.cancelled:
        task.state, task.reason_code, task.reason = State.CANCELLED, "cancelled", CANCELLED
        task.ready_at, task.finished_at = None, task.created_at
    elif step.waits:
        task.state, task.ready_at = State.DEFINED, None
        task.reason_code, task.reason = step.gate_code or WAITING, step.gate_reason
        task.stirred = step.gate_code != WAITING


def expand(step_id: int, until: float) -> None:
    """Go on until the step has all its tasks, or the monotonic clock has passed `until`."""
    due = Step.objects.filter(pk=step_id, due=True)
    step = due.select_related("definition", "workflow__owner").first()
    if step is None:
        return
    try:
        with as_refusals(step):
            _make(step, until)
    except Refused as refused:
        with writing():
            _unchanged(step).update(due=False, stirred=True, problem=" ".join(str(refused).split()))
            wake(PLAN)


def _unchanged(step: Step) -> QuerySet[Step]:
    """What was read before a retry is out of date."""
    return Step.objects.filter(pk=step.pk, due=True, workflow__rounds=step.workflow.rounds)


def _make(step: Step, until: float) -> None:
    request = parse(StepRequest, step.request)
    if step.size is None and not _fan_out(step, request):
        return
    submission = Submission(step.workflow.owner)
    submission.now = step.workflow.created_at
    maker = Maker(submission, step, request)
    while step.unmade and _make_batch(step, maker) and time.monotonic() < until:
        pass


def _fan_out(step: Step, request: StepRequest) -> bool:
    assert request.each
    others = Step.objects.filter(workflow=step.workflow_id).aggregate(size=Sum("size"))["size"]
    room = (MOST_TASKS - (others or 0)) // axes.size(step.axes)
    items = fanning.items(step, request.each, room + 1)
    if len(items) > room:
        raise too_many(MOST_TASKS + 1)
    new = [item.file for item in items if item.file and not item.file.pk]  # frames, and empty logs
    for file in new:
        file.owner_id = step.workflow.owner_id
    with writing():
        unchanged = _unchanged(step).filter(size=None, cancelled=False)
        if not unchanged.exists():
            return False
        insert_rows(new)
        step.axes = [fanning.axis(items, step, request.each), *step.axes]
        step.size = axes.size(step.axes)
        fanned_at = timezone.now() if request.each.path else None
        unchanged.update(axes=step.axes, size=step.size, fanned_at=fanned_at)
    return True


def _next_drafts(step: Step, maker: Maker) -> Iterator[Draft]:
    """Fewer if they are heavy, which bounds the memory and the time under the write lock."""
    most, room = min(step.unmade, BATCH if step.made else FIRST_BATCH), BATCH_BYTES
    numbers = range(step.made + 1, step.made + most + 1)
    maker.read_ahead(numbers)
    for draft in map(maker.draft, numbers):
        yield draft
        task = draft.task
        room -= len(to_json([task.params, task.metadata, task.outputs, task.options]))
        room -= INPUT_BYTES * len(draft.inputs)
        if room < 0:
            return


def _make_batch(step: Step, maker: Maker) -> bool:
    """False if someone else has made it."""
    submission = maker.submission
    submission.drafts = list(_next_drafts(step, maker))
    end = step.made + len(submission.drafts)
    with writing():
        row = Step.objects.filter(pk=step.pk, made=step.made)
        now = row.select_related("workflow").defer("axes", "request").first()
        if now is None:
            return False
        for draft in submission.drafts:
            join(draft.task, now)
            draft.task.priority = now.workflow.priority or draft.task.priority
        if now.paired and not (now.gate_code or now.cancelled):
            _spare_those_that_wait([draft.task for draft in submission.drafts], now)
        submission.store()
        step.made = end
        if step.unmade:
            row.update(made=end)
        else:
            row.update(made=end, due=False, stirred=True, axes=[])
            Link.objects.filter(after=step, step__source=step, step__paired=True).update(
                whole=False
            )
            stir_followers([step.pk])
        wake(PLAN)
    return True


def _spare_those_that_wait(tasks: list[Task], step: Step) -> None:
    """A task whose origin has yet to end is stirred by that, and needs no look before."""
    origins = Task.objects.filter(step=step.source_id, index__in={task.origin for task in tasks})
    unended = origins.filter(Q(state__in=MOVING) | Q(reason_code__in=[WAITING, MANUAL]))
    names = dict(unended.values_list("index", "name"))
    for task in (task for task in tasks if task.origin in names):
        task.stirred, (task.reason_code, task.reason) = False, waiting_for(names[task.origin])
