"""The site as it is now, for forecasts. Nothing is stored."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf

from django.db.models import Count
from django.utils import timezone

from scheduler.actions import lanes, queue
from scheduler.actions.estimates import at_least_cores
from scheduler.actions.reckoning import read_past
from scheduler.actions.shares import Shares
from scheduler.actions.workflows.foresight import held_steps
from scheduler.models import State, Task
from scheduler.models.transitions import earliest_start
from scheduler.models.writing import reading
from scheduler.planning.board import Board
from scheduler.planning.forecast import EFFORT, Line, expected_end, forecast
from scheduler.planning.load import Held
from scheduler.planning.placement import cores_of
from scheduler.planning.site import Demand, Site, pilot_key

Times = tuple[float | None, float | None]  # a start and an end, in seconds since 1970
Tasks = Sequence[tuple[Task, Demand]]
Lines = dict[Line, list[Task]]


class Outlook:
    def __init__(self, site: Site, shares: Shares) -> None:
        self.site, self.shares, now = site, shares, timezone.now()
        self.now = now.timestamp()
        with reading():
            heads, _ = queue.waiting_lanes()
            self._heads = {row.pk: head for row, head in heads}
            self.lanes = queue.read_lanes(heads, site, shares, now)
            self.held = queue.read_held(shares, now)
            self.past = read_past(shares, site.capacity, rivals=bool(heads))
            self.coming = queue.coming_urgent(site)
            sizes = queue.QUEUED.order_by().values_list("lane").annotate(size=Count("*"))
            self.sizes: dict[int, int] = dict(sizes) if heads else {}

    def board(self) -> Board:
        """What runs in a pilot counts as running on the pilot's node."""
        homes = {
            pilot_key(pilot.name): resource.name
            for resource in self.site.resources
            for pilot in (resource.batch.pilots if resource.batch else ())
        }
        held = (
            replace(h, resource=homes[h.resource]) if h.resource in homes else h for h in self.held
        )
        return Board(self.site, (), held, self.past)

    def lines_for(self, tasks: Tasks) -> Lines:
        """For tasks that are in no lane."""
        return self.lines_of_steps([tasks])[0]

    def lines_of_steps(self, steps: Sequence[Tasks]) -> list[Lines]:
        """The estimator is asked once for them all."""
        figures = iter(at_least_cores(self.site, [each for step in steps for each in step]))
        found: list[Lines] = [{} for _ in steps]
        for step, lines in zip(steps, found, strict=True):
            starts: dict[float, list[lanes.Estimated]] = defaultdict(list)
            for task, demand in step:
                ready = task.ready_at or earliest_start(task, task.created_at)
                starts[max(ready.timestamp(), self.now)].append((task, demand, next(figures)))
            for at, own in starts.items():
                for likeness, (alike, figure, lengths) in lanes.by_likeness(own).items():
                    lane = queue.lane_of(alike[0], likeness.demand, figure, self.site, self.shares)
                    lines[Line(lane, len(alike), len(alike), at, lengths=lengths)] = alike
        return found

    def foresee(self, new: Iterable[Line], effort: int = EFFORT) -> None:
        """Fills in the new lines, behind or before all that waits."""
        lines = [*self._queued().values(), *self.lines_for(self.coming)]
        for line in lines:
            line.wanted = 0
        forecast(self.board(), [*lines, *new], self.now, effort)

    def _queued(self) -> dict[int, Line]:
        return {lane.id: Line(lane, self.sizes[lane.id]) for lane in self.lanes}

    def times(self, tasks: Sequence[Task]) -> dict[int, Times]:
        """Of stored tasks that have not ended, by id, as far as they can be told."""
        found: dict[int, Times] = {}
        board, by_id, queued = self.board(), {task.pk: task for task in tasks}, self._queued()
        for held in (held for held in self.held if held.task in by_id):
            found[held.task] = self._of_handed(board, held, by_id[held.task])
        places = _places([task for task in tasks if task.lane_id in queued])
        for lane, position in places.values():
            queued[lane].wanted = max(queued[lane].wanted, position + 1)
        outside = [t for t in tasks if t.state == State.QUEUED and not t.lane_id and t.ready_at]
        coming = [each for each in self.coming if each[0].pk not in by_id]
        new = self.lines_for([*coming, *map(self.demanding, outside)])
        later = self._later([task for task in tasks if task.state == State.DEFINED], queued, board)
        forecast(board, [*queued.values(), *new, *later.values()], self.now)
        for task in (task for task in tasks if task.state == State.DEFINED):
            if line := later.get(task.step_id or 0):
                found[task.pk] = line.times(min((task.index or 1) - 1, line.tasks - 1))
        found |= self._in_lanes({by_id[pk]: (queued[lane], n) for pk, (lane, n) in places.items()})
        return found | {t.pk: line.times(n) for line, own in new.items() for n, t in enumerate(own)}

    def demanding(self, task: Task) -> tuple[Task, Demand]:
        return task, lanes.demand_of(task, task.spec, self.site)

    def _in_lanes(self, places: dict[Task, tuple[Line, int]]) -> dict[int, Times]:
        """A lane is timed by its head, and each task's own length may differ a little."""
        found = {}
        heads = [(self._heads[line.lane.id], line.lane.demand) for line, _ in places.values()]
        own = [(task, line.lane.demand) for task, (line, _) in places.items()]
        figures = zip(at_least_cores(self.site, heads), at_least_cores(self.site, own), strict=True)
        for (task, (line, position)), (of_head, its) in zip(places.items(), figures, strict=True):
            start, end = line.times(position)
            if start and end and end < inf and its and of_head and of_head.seconds:
                end = start + min(
                    (end - start) * its.seconds / of_head.seconds, task.wall_time or inf
                )
            found[task.pk] = start, end
        return found

    def _later(
        self, tasks: Sequence[Task], queued: dict[int, Line], board: Board
    ) -> dict[int, Line]:
        """By step, lines for the held tasks of these tasks' workflows."""
        ends = {
            held.task: expected_end(board, held, self.now)
            for held in self.held
            if held.estimate or held.wall_time
        }
        steps = held_steps({task.workflow_id for task in tasks if task.workflow_id}, ends, queued)
        made = self.lines_of_steps([[self.demanding(step.task)] for step in steps.values()])
        lines = {pk: line for pk, (line,) in zip(steps, made, strict=True)}
        for pk, step in steps.items():
            line = lines[pk]
            line.tasks = line.wanted = step.tasks
            line.ready = max(line.ready, step.ready)
            line.after = [
                *(queued[lane] for lane in step.lanes),
                *(lines[each] for each in step.steps),
            ]
        return lines

    def _of_handed(self, board: Board, held: Held, task: Task) -> Times:
        clusters = (r for r in self.site.resources if r.batch and r.name == held.resource)
        if task.state == State.SCHEDULED and task.scheduled_at and (there := next(clusters, None)):
            if (wait := there.delays.wait(cores_of(held.shares))) is None:
                return None, None
            held = replace(held, began=max(task.scheduled_at.timestamp() + wait, self.now))
        known = held.estimate or held.wall_time
        return held.began, expected_end(board, held, self.now) if known else None

    def from_now(self, moment: float | None) -> float | None:
        return None if moment is None or moment == inf else round(max(moment - self.now, 0), 1)


def _places(tasks: Sequence[Task]) -> dict[int, tuple[int, int]]:
    """Each task's lane, and how many are before it there."""
    found: dict[int, tuple[int, int]] = {}
    by_lane: dict[int, set[int]] = defaultdict(set)
    for task in tasks:
        by_lane[task.lane_id or 0].add(task.pk)
    for lane, own in by_lane.items():
        before = queue.QUEUED.filter(lane=lane, id__lt=min(own)).count()
        among = queue.QUEUED.filter(lane=lane, id__range=(min(own), max(own)))
        numbered = enumerate(among.values_list("id", flat=True), before)
        found |= {pk: (lane, position) for position, pk in numbered if pk in own}
    return found


def meets(due: float | None, times: Times, now: float) -> bool | None:
    """Whether a deadline should be met. None if that cannot be told."""
    start, end = times
    if due is None:
        return None
    if max(start or now, now) > due:
        return False
    return None if end is None else end <= due
