"""Lets held tasks go when their turn has come, and says why the others stay."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from django.db.models import OuterRef, QuerySet, Subquery

from scheduler.actions.inputs import save_files
from scheduler.actions.submit import HELD
from scheduler.actions.workflows.mishaps import as_refusals
from scheduler.actions.workflows.review import held_back_by, waiting_for
from scheduler.actions.workflows.taking import Taken, Taker
from scheduler.models import State, Step, Task, TaskInput
from scheduler.models.passes import FETCH, wake
from scheduler.models.prepared import selecting
from scheduler.models.rows import insert_rows, update_rows
from scheduler.models.steps import HELD_BACK
from scheduler.models.transitions import moving
from scheduler.problems import Refused

MOST_TASKS = 2000

Gate = tuple[str, str]  # a reason code and its words; both are empty if the task may go
Prepared = Mapping[int, Taken | Refused]


@selecting
def stirred(gathering: bool) -> QuerySet[Task]:
    """Gathering takes long, so those tasks are prepared outside the write lock."""
    ready = Step.objects.filter(pk=OuterRef("step"), stirred=False, gathers=gathering)
    tasks = Task.objects.filter(stirred=True, step=Subquery(ready.values("pk")))
    return tasks.defer("metadata", "tags", "outputs").order_by("id")[:MOST_TASKS]


_steps = selecting(
    lambda ids: Step.objects.filter(pk__in=ids).select_related("workflow__owner").defer("axes")
)
_unfetched = selecting(
    lambda ids: TaskInput.objects.filter(task__in=ids, file=None).values_list("task", flat=True)
)


def gates(tasks: Sequence[Task]) -> dict[int, Gate]:
    """It also loads their steps."""
    steps = {step.pk: step for step in _steps({task.step_id for task in tasks})}
    found, pairs = {}, defaultdict(list)
    for task in tasks:
        step = task.step = steps[task.step_id or 0]
        found[task.pk] = step.gate_code, step.gate_reason
        if step.paired and not step.gate_code:
            pairs[step].append(task)
    for step, own in pairs.items():
        origins = Task.objects.filter(step=step.source_id, index__in={t.origin for t in own})
        fields = ("name", "index", "state", "reason_code", "reason", "stirred")
        by_number = {origin.index: origin for origin in origins.only(*fields)}
        found |= {task.pk: _behind(by_number[task.origin], step.after_failures) for task in own}
    return found


def _behind(origin: Task, tolerant: bool) -> Gate:
    held_back = origin.reason_code == HELD_BACK and not origin.stirred
    if not (origin.ended or held_back):
        return waiting_for(origin.name)
    if origin.state == State.COMPLETED or tolerant:
        return "", ""
    return HELD_BACK, origin.reason if held_back else held_back_by(origin.name, origin.state)


def prepare(tasks: Sequence[Task], until: float) -> Prepared:
    """For tasks that may go. At least one is done, and the others while there is time."""
    takers: dict[Step, Taker] = {}
    prepared: dict[int, Taken | Refused] = {}
    began = time.monotonic()
    for task in tasks:
        assert task.step
        if prepared and time.monotonic() > until:
            break
        try:
            with as_refusals(task.step):
                if task.step not in takers:
                    takers[task.step] = Taker(task.step)
                prepared[task.pk] = takers[task.step].take(task)
        except Refused as refused:
            prepared[task.pk] = refused
        if len(prepared) == 1 and task.step.gathers:  # the others of its step share that work
            until += time.monotonic() - began
    return prepared


def needing(tasks: Sequence[Task], found: Mapping[int, Gate]) -> list[Task]:
    """Those that take something, or whose fanned-out files a retry may have outdated."""
    going = (task for task in tasks if not found[task.pk][0])
    return [t for t in going if (s := t.step) and (s.refers or (s.fanned_at and s.workflow.rounds))]


def release(tasks: Sequence[Task], found: Mapping[int, Gate], prepared: Prepared) -> bool:
    """Call it inside the `writing` that read the tasks and their gates. True if more is stirred."""
    unprepared = {task.pk for task in needing(tasks, found)} - prepared.keys()
    changed, entries, going = [], list[TaskInput](), []
    with moving() as move:
        for task in (task for task in tasks if task.pk not in unprepared):
            taken = prepared.get(task.pk)
            if found[task.pk][0]:
                move.hold(task, *found[task.pk])
                continue
            if isinstance(taken, Refused):
                words = f"It cannot take what earlier steps left. {' '.join(str(taken).split())}"
                move(task, State.FAILED, "input_unavailable", words)
                continue
            if taken:
                task.params, task.sizing = taken.params, taken.sizing
                task.checkpoint, task.approved = taken.checkpoint, taken.approved
                changed.append(task)
                entries += taken.inputs
            if task.launch == "manual" and not task.approved:
                move.hold(task, *HELD)
            elif move(task, State.QUEUED):
                going.append(task)
        _await_downloads(going)
    if changed:
        update_rows(changed, ["params", "sizing", "approved"])
        TaskInput.objects.filter(task__in=changed, taken=True).delete()
        save_files(entries)
        insert_rows(entries)
    return bool(unprepared or move.stirring) or len(tasks) == MOST_TASKS


def _await_downloads(tasks: Sequence[Task]) -> None:
    if fetching := set(_unfetched([task.pk for task in tasks])):
        for task in tasks:
            task.ready_at = None if task.pk in fetching else task.ready_at
        wake(FETCH)
