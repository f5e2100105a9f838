"""How a workflow stands, from the states of its tasks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Count, Exists, Min, OuterRef, Q

from scheduler.actions.outcomes import CANCELLED
from scheduler.models import Link, State, Step, Task, Workflow
from scheduler.models.packages import Definition
from scheduler.models.prepared import selecting
from scheduler.models.steps import HELD_BACK, LACKING, MANUAL

STATES = ("queued", "running", "blocked", "completed", "failed", "cancelled")

Verdict = tuple[str, str, str]  # a state, a reason code and its words

_steps = selecting(
    lambda ids: Step.objects.filter(workflow__in=ids).values_list(
        "id", "workflow", "made", "stirred", "counts"
    )
)
# From the index alone. The queued ones, of which there can be a million, are those left over.
_counts = selecting(
    lambda ids: (
        Task.objects.filter(step__in=ids, state__in=[s for s in State if s != State.QUEUED])
        .values_list("step", "state")
        .annotate(n=Count("*"))
    )
)
_unfinished = selecting(
    lambda ids: Step.objects.filter(LACKING | Q(again=True), workflow__in=ids).defer(
        "request", "axes"
    )
)


@dataclass
class Summary:
    counts: Counter[str] = field(default_factory=Counter)
    state: str = ""
    reason_code: str = ""
    reason: str = ""


def summaries(workflows: Sequence[Workflow]) -> dict[int, Summary]:
    """Call it inside `reading` or `writing`."""
    found = {workflow.pk: Summary() for workflow in workflows}
    if not found:
        return found
    of_step: dict[int, Counter[str]] = {}
    for step, id_, made, stirred, kept in _steps(found):
        if kept and not stirred:
            found[id_].counts.update(kept)
        else:
            of_step[step] = found[id_].counts
            of_step[step][State.QUEUED] += made
    for step, state, number in _counts(of_step):
        of_step[step].update({state: number, State.QUEUED: -number})
    unfinished: dict[int, list[Step]] = defaultdict(list)
    for row in _unfinished(found):
        found[row.workflow_id].counts.update(_unmade(row))
        unfinished[row.workflow_id].append(row)
    for workflow in workflows:
        summary = found[workflow.pk]
        summary.counts = +summary.counts
        summary.state, summary.reason_code, summary.reason = _state(
            workflow, summary.counts, unfinished[workflow.pk]
        )
    return found


def _unmade(step: Step) -> Counter[str]:
    held = step.waits or step.problem
    state = State.CANCELLED if step.cancelled else State.DEFINED if held else State.QUEUED
    return +Counter({str(state): step.unmade})


def _state(workflow: Workflow, counts: Counter[str], unfinished: list[Step]) -> Verdict:
    if counts[State.SCHEDULED] or counts[State.RUNNING]:
        return "running", "", ""
    if counts[State.QUEUED]:
        begun = counts[State.COMPLETED] or counts[State.FAILED]
        first = _first(workflow, state=State.QUEUED)
        return "running" if begun else "queued", *(first.why if first else ("", ""))
    if counts[State.DEFINED] or any(not (step.cancelled or step.problem) for step in unfinished):
        if (
            workflow.steps.filter(Q(stirred=True) | Q(due=True)).exists()
            or Task.objects.filter(
                Exists(workflow.steps.filter(pk=OuterRef("step"))), stirred=True
            ).exists()
        ):
            return "running", "", ""
        if manual := _first(workflow, state=State.DEFINED, reason_code=MANUAL):
            return "blocked", MANUAL, f"{manual.name!r} waits for a person to start it."
        return "blocked", HELD_BACK, _failure(workflow, unfinished) or "A step was cancelled."
    dropped = counts[State.CANCELLED] or unfinished
    if workflow.cancelled and dropped:
        return "cancelled", "cancelled", CANCELLED
    if failure := _failure(workflow, unfinished):
        return "failed", "step_failed", failure
    return (
        ("cancelled", "cancelled", "Some tasks were cancelled.")
        if dropped
        else ("completed", "", "")
    )


def _first(workflow: Workflow, **lookups: str) -> Task | None:
    tasks = Task.objects.filter(step__in=workflow.steps.values("pk"), **lookups)
    return next(iter(tasks.defer("params", "metadata")[:1]), None)


def _failure(workflow: Workflow, unfinished: list[Step]) -> str:
    for step in (step for step in unfinished if step.problem):
        return f"{step.name!r} failed. {step.problem}"
    task = _first(workflow, state=State.FAILED)
    return f"{task.name!r} failed. {task.reason}" if task else ""


def steps_of(workflow: Workflow) -> list[dict[str, Any]]:
    steps = workflow.steps.defer("request", "axes").order_by("id").in_bulk()
    shown = {pk: _shown(step) for pk, step in steps.items()}
    for step, after in Link.objects.filter(step__workflow=workflow).values_list("step", "after"):
        shown[step]["after"].append(steps[after].name)
    tasks = Task.objects.filter(step__in=workflow.steps.values("pk"), step__isnull=False)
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
