"""The site as it is now, for forecasts. Nothing is stored."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from django.db.models import Count
from django.utils import timezone

from scheduler.actions import lanes, queue
from scheduler.actions.estimates import at_least_cores
from scheduler.actions.reckoning import read_past
from scheduler.actions.shares import Shares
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
            self.lanes = queue.read_lanes(heads, site, shares, now)
            self.held = queue.read_held(shares, now)
            self.past = read_past(shares, site.capacity, rivals=bool(heads))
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
                for likeness, (alike, figure) in lanes.by_likeness(own).items():
                    lane = queue.lane_of(alike[0], likeness.demand, figure, self.site, self.shares)
                    lines[Line(lane, len(alike), len(alike), at)] = alike
        return found

    def foresee(
        self, new: Iterable[Line] = (), wanted: dict[int, int] | None = None, effort: int = EFFORT
    ) -> dict[int, Line]:
        """Fills in the new lines, and gives those of the queue by lane."""
        wanted = wanted or {}
        queued = {
            lane.id: Line(lane, self.sizes[lane.id], wanted.get(lane.id, 0)) for lane in self.lanes
        }
        forecast(self.board(), [*queued.values(), *new], self.now, effort)
        return queued

    def times(self, tasks: Sequence[Task]) -> dict[int, Times]:
        """Of stored tasks that have not ended, by id, as far as they can be told."""
        found: dict[int, Times] = {}
        board, by_id = self.board(), {task.pk: task for task in tasks}
        for held in (held for held in self.held if held.task in by_id):
            found[held.task] = self._of_handed(board, held, by_id[held.task])
        seen = {lane.id for lane in self.lanes}
        places = _places([task for task in tasks if task.lane_id in seen])
        wanted: dict[int, int] = {}
        for lane, position in places.values():
            wanted[lane] = max(wanted.get(lane, 0), position + 1)
        outside = [t for t in tasks if t.state == State.QUEUED and not t.lane_id and t.ready_at]
        new = self.lines_for([(t, lanes.demand_of(t, t.spec, self.site)) for t in outside])
        queued = self.foresee(new, wanted)
        found |= {pk: queued[lane].times(n) for pk, (lane, n) in places.items()}
        return found | {t.pk: line.times(n) for line, own in new.items() for n, t in enumerate(own)}

    def _of_handed(self, board: Board, held: Held, task: Task) -> Times:
        clusters = (r for r in self.site.resources if r.batch and r.name == held.resource)
        if task.state == State.SCHEDULED and task.scheduled_at and (there := next(clusters, None)):
            if (wait := there.delays.wait(cores_of(held.shares))) is None:
                return None, None
            held = replace(held, began=max(task.scheduled_at.timestamp() + wait, self.now))
        known = held.estimate or held.wall_time
        return held.began, expected_end(board, held, self.now) if known else None

    def from_now(self, moment: float | None) -> float | None:
        return None if moment is None else round(max(moment - self.now, 0), 1)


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
