"""Sets aside a node that fails task after task, once the tasks are shown not to be to blame."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from scheduler.models import Attempt, Event, Node, Outcome
from scheduler.models.prepared import selecting

log = logging.getLogger(__name__)

IN_A_ROW = 5
FIRST_REST = timedelta(minutes=10)
TELLING = (Outcome.FAILED, Outcome.NODE_FAILURE, Outcome.LOST)
_REMEMBERED = 50

Place = tuple[int | None, str]  # a resource and a node

_suspects = selecting(
    lambda: Node.objects.filter(failures__isnull=False).values_list("resource", "name", "failures")
)


@dataclass
class Streak:
    """Of failures on one node, since its last success."""

    tasks: list[int] = field(default_factory=list)
    lanes: list[int] = field(default_factory=list)
    like: int = 0  # tasks like these that have succeeded elsewhere meanwhile
    same: int = 0  # those of them that had failed here

    def proves_it(self, goes_on: bool) -> bool:
        """Like tasks may have mended inputs, so they count only if the node then fails again."""
        return len(self.tasks) >= IN_A_ROW and (self.same >= 3 or (goes_on and self.like >= 2))


def note(attempts: Sequence[Attempt], now: datetime) -> None:
    """Call it inside `writing`, with attempts that have just been closed."""
    before: dict[Place, Any] = {
        (resource, name): failures for resource, name, failures in _suspects()
    }
    streaks = {place: Streak(**each) for place, each in before.items()}
    for attempt in sorted(attempts, key=lambda each: each.ended_at or now):
        if len(attempt.launch["holds"]) == 1 and attempt.record.get("code") != "job_refused":
            place = attempt.resource_id, attempt.launch["holds"][0]["node"]
            if attempt.outcome == Outcome.SUCCEEDED and streaks:
                _succeeded(attempt, place, streaks, now)
            elif attempt.outcome in TELLING:
                _failed(attempt, place, streaks, now)
    for place in before.keys() | streaks.keys():
        failures = vars(streaks[place]) if place in streaks else None
        if failures != before.get(place):
            Node.objects.filter(resource=place[0], name=place[1]).update(failures=failures)


def _failed(attempt: Attempt, place: Place, streaks: dict[Place, Streak], now: datetime) -> None:
    elsewhere = [s for at, s in streaks.items() if at != place and attempt.task_id in s.tasks]
    for streak in elsewhere:  # it fails everywhere
        streak.tasks = [task for task in streak.tasks if task != attempt.task_id]
    own = streaks.setdefault(place, Streak())
    if not elsewhere and attempt.task_id not in own.tasks:
        own.tasks = [*own.tasks, attempt.task_id][-_REMEMBERED:]
    own.lanes = list(dict.fromkeys([*own.lanes, attempt.lane_id]))[-_REMEMBERED:]
    if own.proves_it(goes_on=True):
        _set_aside(place, streaks.pop(place), now)


def _succeeded(attempt: Attempt, place: Place, streaks: dict[Place, Streak], now: datetime) -> None:
    mixed = streaks.pop(place, Streak()).lanes  # some of these fail, even on a sound node
    for other, streak in list(streaks.items()):
        if set(mixed).intersection(streak.lanes):
            del streaks[other]
            continue
        streak.same += attempt.task_id in streak.tasks
        streak.like += attempt.task_id in streak.tasks or attempt.lane_id in streak.lanes
        if streak.proves_it(goes_on=False):
            _set_aside(other, streaks.pop(other), now)


def _set_aside(place: Place, streak: Streak, now: datetime) -> None:
    node = Node.objects.filter(resource=place[0], name=place[1]).select_related("resource").first()
    if node is None:
        return
    lately = node.resource.downtimes.filter(set_aside=True, ends_at__gt=now - timedelta(days=1))
    ends = [row.ends_at for row in lately if row.nodes == [node.name]]
    if any(end > now for end in ends):
        return
    tasks = ", ".join(map(str, streak.tasks[-IN_A_ROW:]))
    reason = f"{node} was set aside, because tasks failed there and not elsewhere ({tasks})"
    ends_at = now + FIRST_REST * 2 ** min(len(ends), 7)
    node.resource.downtimes.create(
        nodes=[node.name], starts_at=now, ends_at=ends_at, reason=reason, set_aside=True
    )
    log.warning("On %s, %s.", node.resource, reason)
    about = {"resource": node.resource.name, "node": node.name}
    Event.objects.create(kind="node", **about, state="set_aside", at=now)
