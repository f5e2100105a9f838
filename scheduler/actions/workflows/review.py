"""Works out where stirred steps stand, and whose turn has come."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery

from scheduler.models import Link, Standing, State, Step, Task
from scheduler.models.passes import EXPAND, wake
from scheduler.models.prepared import selecting, updating
from scheduler.models.rows import update_rows
from scheduler.models.steps import HELD_BACK, WAITING, stir_followers
from scheduler.models.tasks import MOVING
from scheduler.models.transitions import moving

MOST_STEPS = 2000
_SAVED = ("stirred", "gate_code", "gate_reason", "standing", "verdict", "due", "again")


def waiting_for(name: str) -> tuple[str, str]:
    return WAITING, f"Waiting for {name!r}."


def held_back_by(name: str, state: str) -> str:
    what = "was cancelled" if state == State.CANCELLED else "failed"
    return f"Held back because {name!r} {what}. Retry that to go on."


_stir_tasks = updating(
    lambda steps: (Task.objects.filter(step__in=steps, state=State.DEFINED), {"stirred": True})
)


@selecting
def _stirred_steps() -> QuerySet[Step, Any]:
    # A paired step waits for its source as a whole only until that has made its tasks.
    made = Q(step__paired=True, after=F("step__source"), after__size=F("after__made"))
    links = Link.objects.filter(step=OuterRef("pk"))
    links = links.annotate(apart=Exists(Link.objects.filter(made, pk=OuterRef("pk"))))
    links = links.filter(apart=False)
    tasks = Task.objects.filter(step=OuterRef("pk"))
    held = tasks.filter(state=State.DEFINED)
    steps = Step.objects.filter(stirred=True).defer("request", "axes", "swept").order_by("id")
    return steps.annotate(
        awaited=Subquery(links.filter(after__standing=Standing.OPEN).values("after__name")[:1]),
        culprit=Subquery(links.filter(after__standing=Standing.STUCK).values("after__verdict")[:1]),
        moving=Exists(tasks.filter(state__in=MOVING)),
        hopeful=Exists(held.filter(Q(stirred=True) | ~Q(reason_code=HELD_BACK))),
        holding=Exists(held),
        failed=Exists(tasks.filter(state=State.FAILED)),
        dropped=Exists(tasks.filter(state=State.CANCELLED)),
    )[:MOST_STEPS]


def review() -> list[Step]:
    """One wave: a step whose standing changes stirs those after it. Call it inside `writing`."""
    steps: list[Any] = _stirred_steps()
    regated, changed = [], []
    for step in steps:
        gate, before = _gate(step), (step.standing, step.verdict)
        if gate != (step.gate_code, step.gate_reason):
            step.gate_code, step.gate_reason = gate
            step.hopeful |= step.holding
            regated.append(step.pk)
        if step.size is None:
            step.due = not (step.gate_code or step.problem or step.cancelled)
        if step.again and not step.moving:
            step.again, step.hopeful = False, _run_again(step) or step.hopeful
        step.standing, step.verdict = _standing(step)
        step.stirred = False
        if (step.standing, step.verdict) != before:
            changed.append(step.pk)
    update_rows(steps, _SAVED)
    if regated:
        _stir_tasks(regated)
    if changed:
        stir_followers(changed)
    if _has_slow_work(steps):
        wake(EXPAND)
    return steps


def _has_slow_work(steps: Sequence[Step]) -> bool:
    return any((step.due and step.source_id) or step.gathers for step in steps)


def _gate(step: Any) -> tuple[str, str]:
    if step.culprit and not step.after_failures:
        return HELD_BACK, step.culprit
    return waiting_for(step.awaited) if step.awaited else ("", "")


def _standing(step: Any) -> tuple[Standing, str]:
    to_come = step.size is None and not step.cancelled and step.gate_code != HELD_BACK
    if step.moving or step.hopeful or ((to_come or step.unmade > 0) and not step.problem):
        return Standing.OPEN, ""
    if step.failed or step.problem:
        return Standing.STUCK, held_back_by(step.name, State.FAILED)
    if step.dropped or (step.size is None and step.cancelled):
        return Standing.STUCK, held_back_by(step.name, State.CANCELLED)
    if step.size is None:
        return Standing.STUCK, step.gate_reason
    if step.holding:
        return Standing.STUCK, step.tasks.filter(state=State.DEFINED).values_list("reason")[0][0]
    return Standing.COMPLETED, ""


def _run_again(step: Step) -> bool:
    with moving() as move:
        ran = step.tasks.filter(state__in=[State.COMPLETED, State.FAILED])
        ran.update(failures=0, faults=0, restarts=0, checkpoint=None)
        return bool(move.all(ran, State.DEFINED, WAITING, "Waiting to run again."))
