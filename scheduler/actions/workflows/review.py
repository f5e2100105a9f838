"""Works out where stirred steps stand, and whose turn has come."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.db.models.lookups import IsNull

from scheduler.models import Link, Standing, State, Step, Task
from scheduler.models.passes import EXPAND, wake
from scheduler.models.prepared import selecting, updating
from scheduler.models.rows import update_rows
from scheduler.models.steps import HELD_BACK, WAITING, stir_followers
from scheduler.models.tasks import MOVING
from scheduler.models.transitions import CROWD, moving

MOST_STEPS = 2000
_HANDED = (State.SCHEDULED, State.RUNNING)
_SAVED = ("stirred", "gate_code", "gate_reason", "standing", "verdict", "due", "again", "counts")


def waiting_for(name: str) -> tuple[str, str]:
    return WAITING, f"Waiting for {name!r}."


def held_back_by(name: str, state: str) -> str:
    what = "was cancelled" if state == State.CANCELLED else "failed"
    return f"Held back because {name!r} {what}. Retry that to go on."


_stir_tasks = updating(
    lambda steps: (Task.objects.filter(step__in=steps, state=State.DEFINED), {"stirred": True})
)


def _earlier(standing: Standing, field: str) -> Subquery:
    """Of the first step that the outer one waits for, and that stands so."""
    step = Step.objects.filter(pk=OuterRef("after"), standing=standing).values(field)
    links = Link.objects.filter(step=OuterRef("pk"), whole=True).annotate(found=Subquery(step))
    return Subquery(links.exclude(found=None).order_by("step").values("found")[:1])


def _has(*conditions: Q, **lookups: Any) -> IsNull:
    """With EXISTS, or with no order, PostgreSQL may read all tasks in place of the step's."""
    tasks = Task.objects.filter(*conditions, step=OuterRef("pk"), **lookups)
    return IsNull(Subquery(tasks.order_by("step", "state").values("id")[:1]), False)


@selecting
def _stirred_steps() -> QuerySet[Step, Any]:
    steps = Step.objects.filter(stirred=True).defer("request", "axes", "swept").order_by("id")
    return steps.annotate(
        awaited=_earlier(Standing.OPEN, "name"),
        culprit=_earlier(Standing.STUCK, "verdict"),
        moving=_has(state__in=MOVING),
        hopeful=_has(Q(stirred=True) | ~Q(reason_code=HELD_BACK), state=State.DEFINED),
        holding=_has(state=State.DEFINED),
        failed=_has(state=State.FAILED),
        dropped=_has(state=State.CANCELLED),
    )[:MOST_STEPS]


def review() -> tuple[list[Step], bool]:
    """One wave, inside `writing`. Gives its steps, and whether more may be stirred now."""
    steps: list[Any] = _stirred_steps()
    regated, changed, more = [], [], len(steps) == MOST_STEPS
    for step in steps:
        gate, before = _gate(step), (step.standing, step.verdict)
        if gate != (step.gate_code, step.gate_reason):
            step.gate_code, step.gate_reason = gate
            step.hopeful |= step.holding
            regated.append(step.pk)
        if step.size is None:
            step.due = not (step.gate_code or step.problem or step.cancelled)
        if step.again and not step.tasks.filter(state__in=_HANDED).exists():
            step.again, step.moving, step.hopeful = False, False, _run_again(step) or step.hopeful
        step.standing, step.verdict = _standing(step)
        at_rest = step.numbered and step.standing != Standing.OPEN
        step.counts = (
            dict(step.tasks.values_list("state").annotate(n=Count("*"))) if at_rest else {}
        )
        step.stirred = False
        if (step.standing, step.verdict) != before:
            changed.append(step.pk)
    update_rows(steps, _SAVED)
    if regated:
        _stir_tasks(regated)
    if changed and stir_followers(changed):
        more = True
    if _has_slow_work(steps):
        wake(EXPAND)
    return steps, more


def _has_slow_work(steps: Sequence[Step]) -> bool:
    return any((step.due and step.source_id) or step.gathers for step in steps)


def _gate(step: Any) -> tuple[str, str]:
    if step.culprit and not step.after_failures:
        return HELD_BACK, step.culprit
    if not step.awaited:
        return "", ""
    gate, crowded = waiting_for(step.awaited), (step.size or 0) >= CROWD
    if crowded and step.gate_code == WAITING and step.gate_reason != gate[1]:
        return WAITING, "Waiting for earlier steps."  # each new name would go to all its tasks
    return gate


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
        ran = step.tasks.filter(state__in=[State.QUEUED, State.COMPLETED, State.FAILED])
        ran.update(failures=0, faults=0, restarts=0, checkpoint=None)
        return bool(move.all(ran, State.DEFINED, WAITING, "Waiting to run again."))
