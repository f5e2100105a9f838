"""How a workflow stands, from the states of its tasks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Count, F, Min, Q

from scheduler.models import Link, State, Step, Task, Workflow
from scheduler.models.packages import Definition
from scheduler.models.steps import MANUAL

STATES = ("queued", "running", "blocked", "completed", "failed", "cancelled")


@dataclass
class Summary:
    counts: Counter[str] = field(default_factory=Counter)
    state: str = ""
    reason: str = ""


def summaries(workflows: Sequence[Workflow]) -> dict[int, Summary]:
    """Call it inside `reading` or `writing`."""
    found = {workflow.pk: Summary() for workflow in workflows}
    if not found:
        return found
    tasks = Task.objects.filter(step__workflow__in=found, step__isnull=False).order_by()
    for id_, state, number in tasks.values_list("step__workflow", "state").annotate(n=Count("*")):
        found[id_].counts[state] = number
    lacking = Q(size=None) | Q(made__lt=F("size")) | Q(again=True)
    unfinished: dict[int, list[Step]] = defaultdict(list)
    for step in Step.objects.filter(lacking, workflow__in=found).defer("request", "axes"):
        found[step.workflow_id].counts += _unmade(step)
        unfinished[step.workflow_id].append(step)
    for workflow in workflows:
        summary = found[workflow.pk]
        summary.state, summary.reason = _state(workflow, summary.counts, unfinished[workflow.pk])
    return found


def _unmade(step: Step) -> Counter[str]:
    held = step.waits or step.problem
    state = State.CANCELLED if step.cancelled else State.DEFINED if held else State.QUEUED
    return +Counter({str(state): step.unmade})


def _state(workflow: Workflow, counts: Counter[str], unfinished: list[Step]) -> tuple[str, str]:
    if counts[State.SCHEDULED] or counts[State.RUNNING]:
        return "running", ""
    if counts[State.QUEUED]:
        begun = any(counts[state] for state in (State.COMPLETED, State.FAILED))
        queued = Task.objects.filter(step__workflow=workflow, state=State.QUEUED)
        first = queued.select_related("lane").order_by()[:1]
        return "running" if begun else "queued", next((task.why[1] for task in first), "")
    problems = [
        f"The step {step.name!r} failed. {step.problem}" for step in unfinished if step.problem
    ]
    to_come = [step for step in unfinished if not (step.cancelled or step.problem)]
    if counts[State.DEFINED] or to_come:
        held = Task.objects.filter(step__workflow=workflow, state=State.DEFINED).order_by()
        if (
            workflow.steps.filter(Q(stirred=True) | Q(due=True)).exists()
            or Task.objects.filter(stirred=True, workflow=workflow).exists()
        ):
            return "running", ""
        for name in held.filter(reason_code=MANUAL).values_list("name", flat=True)[:1]:
            return "blocked", f"{name!r} waits for a person to start it."
        return "blocked", next(iter(problems), "") or _failure(workflow) or "A step was cancelled."
    if workflow.cancelled and (counts[State.CANCELLED] or unfinished):
        return "cancelled", "Cancelled on request."
    if problems or counts[State.FAILED]:
        return "failed", next(iter(problems), "") or _failure(workflow)
    return (
        ("cancelled", "Some tasks were cancelled.")
        if counts[State.CANCELLED] or unfinished
        else ("completed", "")
    )


def _failure(workflow: Workflow) -> str:
    failed = Task.objects.filter(step__workflow=workflow, state=State.FAILED).order_by()
    return next((f"{task.name!r} failed. {task.reason}" for task in failed[:1]), "")


def steps_of(workflow: Workflow) -> list[dict[str, Any]]:
    steps = workflow.steps.defer("request", "axes").order_by("id").in_bulk()
    shown = {pk: _shown(step) for pk, step in steps.items()}
    for step, after in Link.objects.filter(step__workflow=workflow).values_list("step", "after"):
        shown[step]["after"].append(steps[after].name)
    tasks = Task.objects.filter(step__workflow=workflow, step__isnull=False).order_by()
    groups = list(tasks.values_list("step", "state").annotate(n=Count("*"), first=Min("id")))
    telling = [first for _, state, _, first in groups if state != State.COMPLETED]
    firsts = Task.objects.select_related("lane").defer("params", "metadata").in_bulk(telling)
    for step, state, number, first in sorted(groups, key=lambda group: group[1] != State.FAILED):
        own = shown[step]
        own["counts"][state] += number
        own["task"] = None if steps[step].numbered else first
        own["reason"] = own["reason"] or (firsts[first].why[1] if first in firsts else "")
    return list(shown.values())


def _shown(step: Step) -> dict[str, Any]:
    return {
        "name": step.name,
        "package": Definition.spec_of(step.definition_id).name,
        "after": [],
        "final": step.final,
        "count": step.size,
        "counts": _unmade(step),
        "task": None,
        "reason": step.problem or (step.gate_reason if step.size is None else ""),
    }
