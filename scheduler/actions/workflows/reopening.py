"""Before tasks of a workflow run again: what they held back is no longer given up."""

from collections import defaultdict
from collections.abc import Collection

from django.db.models import F

from scheduler.models import Link, Standing, State, Step, Task, Workflow
from scheduler.models.passes import PLAN, wake
from scheduler.models.steps import HELD_BACK, MANUAL, WAITING

_CHUNK = 10_000


def reopen(step_ids: Collection[int]) -> None:
    """Call it inside `writing`. It is done at once, so that no final step sees a stale failure."""
    if not step_ids:
        return
    own = Step.objects.only("workflow", "final").in_bulk(step_ids).values()
    workflows = {step.workflow_id for step in own}
    followers: dict[int, list[int]] = defaultdict(list)
    for step, after in Link.objects.filter(step__workflow__in=workflows).values_list(
        "step", "after"
    ):
        followers[after].append(step)
    reached, pending = set(step_ids), list(step_ids)
    while pending:
        new = set(followers[pending.pop()]) - reached
        reached |= new
        pending += new
    for some in _chunks(reached):
        steps = Step.objects.filter(pk__in=some)
        steps.update(stirred=True)
        steps.filter(size=None).update(problem="")  # it may now find something to fan out over
        steps.filter(standing=Standing.STUCK).update(standing=Standing.OPEN, verdict="")
        held = Task.objects.filter(step__in=some, state=State.DEFINED)
        held.filter(reason_code=HELD_BACK).update(
            stirred=True, reason_code=WAITING, reason="Waiting for a retry."
        )
        held.filter(reason_code=MANUAL, step__waits=True).update(stirred=True)
    for some in _chunks(step_ids):
        Step.objects.filter(pk__in=some).update(standing=Standing.OPEN, verdict="")
    outrun = {step.workflow_id for step in own if not step.final}
    for final in Step.objects.filter(workflow__in=outrun, final=True):
        tolerant = final.request.get("after_failures", False)
        Step.objects.filter(pk=final.pk).update(again=True, after_failures=tolerant)
    Workflow.objects.filter(pk__in=workflows).update(cancelled=False, rounds=F("rounds") + 1)
    wake(PLAN)


def _chunks(ids: Collection[int]) -> list[list[int]]:
    listed = list(ids)
    return [listed[start : start + _CHUNK] for start in range(0, len(listed), _CHUNK)]
