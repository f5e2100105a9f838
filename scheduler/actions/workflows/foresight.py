"""What the held steps of stored workflows wait for, so that a forecast can include them."""

from collections import defaultdict
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from django.db.models import Count, Min

from scheduler.models import Link, Standing, State, Task
from scheduler.models.steps import WAITING
from scheduler.models.tasks import ENDED

MOST_STEPS = 1000


@dataclass
class HeldStep:
    task: Task  # its first, which stands for all
    tasks: int
    ready: float = 0  # when the earlier tasks that run now should have ended
    lanes: set[int] = field(default_factory=set)  # that hold earlier tasks
    steps: list[int] = field(default_factory=list)  # that are held too


def held_steps(
    workflows: Collection[int], ends: Mapping[int, float], lanes: Container[int]
) -> dict[int, HeldStep]:
    """Only those that wait for nothing but tasks with known `ends` or in these `lanes`."""
    if not workflows:
        return {}
    open_ = Task.objects.filter(workflow__in=workflows).exclude(state__in=ENDED).order_by()
    held = open_.filter(state=State.DEFINED, reason_code=WAITING, launch="auto")
    rows = list(
        held.values_list("step")
        .annotate(first=Min("id"), size=Count("*"))
        .order_by("step")[:MOST_STEPS]
    )
    firsts = Task.objects.select_related("owner").in_bulk([first for _, first, _ in rows])
    steps = {step: HeldStep(firsts[first], size) for step, first, size in rows}
    unknown = set(
        open_.filter(state=State.DEFINED)
        .exclude(step__in=steps)
        .values_list("step", flat=True)
        .distinct()
    )
    in_lanes: dict[int, set[int]] = defaultdict(set)
    ready: dict[int, float] = defaultdict(float)
    for step, lane in open_.filter(state=State.QUEUED).values_list("step", "lane").distinct():
        in_lanes[step].add(lane)
        unknown |= set() if lane in lanes else {step}
    for step, task in open_.filter(state__in=[State.SCHEDULED, State.RUNNING]).values_list(
        "step", "id"
    ):
        ready[step] = max(ready[step], ends.get(task, 0))
        unknown |= set() if task in ends else {step}
    before: dict[int, list[int]] = {step: [] for step in steps}
    links = Link.objects.filter(step__in=steps).exclude(after__standing=Standing.COMPLETED)
    for step, after in links.values_list("step", "after"):
        before[step].append(after)
    for step in filter(steps.__contains__, TopologicalSorter(before).static_order()):
        if unknown.intersection(before[step]):
            unknown.add(step)
            del steps[step]
            continue
        own = steps[step]
        own.ready = max((ready[each] for each in before[step]), default=0)
        own.lanes.update(*(in_lanes[each] for each in before[step]))
        own.steps = [each for each in before[step] if each in steps]
    return steps
