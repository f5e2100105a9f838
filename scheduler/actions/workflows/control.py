"""What a person does to a workflow, or to a part of one. Each gives whether anything changed."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from django.db.models import Q, QuerySet

from scheduler.actions import control
from scheduler.actions.workflows.advancing import advance
from scheduler.actions.workflows.reopening import reopen
from scheduler.actions.workflows.request import MOST_TASKS
from scheduler.models import State, Step, Task, Workflow
from scheduler.models.passes import EXPAND, PLAN, wake
from scheduler.models.steps import HELD_BACK, LACKING, MOST_NUMBERS
from scheduler.models.tasks import MOVING
from scheduler.models.writing import writing
from scheduler.problems import Conflict, refuse, unknown, within
from scheduler.sweeps import ranges


class Part:
    """All of a workflow, one step, or some numbers of one step."""

    def __init__(self, workflow: Workflow, step: str = "", numbers: str = "") -> None:
        self.workflow, self.whole = workflow, not (step or numbers)
        self.steps: QuerySet[Step] = workflow.steps.all()
        self.tasks = Task.objects.filter(step__in=self.steps.values("pk"))
        self.numbers: list[int] | None = None
        if self.whole:
            return
        chosen = self._step(step)
        self.steps, self.tasks = self.steps.filter(pk=chosen.pk), chosen.tasks.all()
        if numbers:
            with within("numbers"):
                self.numbers = _numbers(numbers, chosen)
            self.steps = self.steps.none()

    def _step(self, name: str) -> Step:
        steps = self.steps.defer("request", "axes")
        found = list(steps.filter(name=name) if name else steps.filter(numbered=True))
        if len(found) == 1:
            return found[0]
        if name:
            known = steps.values_list("name", flat=True)[:2000]
            raise refuse("step", unknown("step", name, known), "unknown_step")
        names = ", ".join(step.name for step in found[:12])
        words = f"Say which step the numbers are of: {names}." if found else "No step has numbers."
        raise refuse("step", words, "required")

    def sets(self) -> Iterator[QuerySet[Task]]:
        """Its tasks, in sets that a query can name."""
        if self.numbers is None:
            yield self.tasks
        for start in range(0, len(self.numbers or ()), MOST_NUMBERS):
            yield self.tasks.filter(index__in=(self.numbers or [])[start : start + MOST_NUMBERS])

    def apply(self, action: Callable[[QuerySet[Task]], int]) -> int:
        return sum(map(action, self.sets()))


def _numbers(text: str, step: Step) -> list[int]:
    spans = ranges.parse(text)
    if not step.numbered:
        raise refuse("", f"The step {step} is one task, with no number.")
    for span in spans:
        last = span.first + span.step * (span.size - 1)
        if not span.whole or span.first < 1 or last > step.made:
            has = f"the numbers 1 to {step.made}" if step.made else "no tasks yet"
            raise refuse("", f"The step {step} has {has}.", "bad_range")
    if ranges.size_of(spans) > 2 * MOST_TASKS:
        raise refuse("", "Name each number once.", "bad_range")
    return sorted({int(number) for span in spans for number in span})


def cancel(part: Part) -> bool:
    with writing():
        changed = part.steps.filter(LACKING, cancelled=False).update(cancelled=True, stirred=True)
        part.steps.filter(again=True).update(again=False)
        changed += part.apply(control.cancel)
        if changed and part.whole:
            Workflow.objects.filter(pk=part.workflow.pk).update(cancelled=True)
        advance()
        wake(PLAN)
        return bool(changed)


def retry(part: Part, action: Callable[[QuerySet[Task]], int] = control.retry) -> bool:
    with writing():
        if part.apply(
            lambda tasks: tasks.filter(state__in=MOVING, reason_code="cancelling").count()
        ):
            raise Conflict("Some of these tasks are still being cancelled. Try again in a moment.")
        stopped = part.steps.filter(LACKING).filter(Q(cancelled=True) | ~Q(problem=""))
        ids = list(stopped.values_list("id", flat=True))
        stopped.update(cancelled=False, problem="", due=Q(size__isnull=False))
        reopen(ids)
        if ids:
            wake(EXPAND)
        return bool(part.apply(action) or ids)


def rerun(part: Part) -> bool:
    if part.whole:
        raise refuse("", "Say what to run again, with `step`, `numbers` or both.", "required")
    with writing():
        # A final step that is asked for by name runs on what there is.
        finals = part.steps.filter(final=True)
        held = part.tasks.filter(state=State.DEFINED, reason_code=HELD_BACK).exists()
        freed = finals.update(after_failures=True, stirred=True) and held
        changed = retry(part, control.rerun)
        advance()
        return changed or bool(freed)


def start(part: Part, params: Mapping[str, Any] | None = None) -> bool:
    with writing():
        changed = part.apply(lambda tasks: control.start(tasks, params))
        advance()
        return bool(changed)


def set_priority(part: Part, priority: str) -> bool:
    with writing():
        if part.whole:  # for the tasks that it has yet to make
            Workflow.objects.filter(pk=part.workflow.pk).update(priority=priority)
        changed = part.apply(lambda tasks: control.set_priority(tasks, priority))
        return bool(changed) or part.steps.filter(LACKING).exists()
