"""Hands tasks to a runner before it has room, so that no core waits for the next pass."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from scheduler.planning.load import Held, Place
from scheduler.planning.options import Option, when_in_service
from scheduler.planning.placement import Share
from scheduler.planning.site import Lane, Node, Resource, Site, pilot_key
from scheduler.planning.turn import Turn

SHORT_SECONDS = 2.0  # tasks that took less are handed ahead
AHEAD_SECONDS = 2.0  # the work that waits at a node, when it is topped up
MOST_AHEAD = 2000  # tasks that wait at one node


def is_short(lane: Lane) -> bool:
    seconds = lane.recent_seconds
    return seconds is not None and seconds <= SHORT_SECONDS and not lane.demand.exclusive


class Backlogs:
    """What waits at each runner, in one pass."""

    def __init__(self, site: Site, held: Iterable[Held], lanes: Iterable[Lane]) -> None:
        self.used: dict[Place, float] = {}  # the part of each node's allowance
        self._in_line: dict[Place, set[int]] = defaultdict(set)  # whose work waits at a node
        self._priority = {
            each.person.id: each.priority for each in sorted(lanes, key=lambda each: each.priority)
        }
        self._sizes = {(r.key, n.name): n.cores for r in site.resources for n in r.nodes}
        for resource in site.resources:
            for pilot in resource.batch.pilots if resource.batch else ():
                self._sizes[pilot_key(pilot.name), pilot.node] = pilot.cores
        for each in held:
            self.add(each)
        # Topping up only nodes that have used some of their work keeps the batches large.
        self._closed = {place for place, used in self.used.items() if used > 0.7}
        self._seen: list[Sequence[Node]] = []

    def add(self, held: Held) -> None:
        share = held.shares[0]
        if (at := (held.resource, share.node)) in self._sizes:
            self._in_line[at].add(held.person)
            part = (
                share.cores * (held.ahead_seconds or 0) / (max(self._sizes[at], 1) * AHEAD_SECONDS)
            )
            self.used[at] = self.used.get(at, 0) + held.count * max(part, 1 / MOST_AHEAD)

    def close(self, blocked: Turn) -> None:
        """Work handed ahead by later lanes would take every core before this one saw it free."""
        for resource, _, nodes in blocked.fits:
            if not any(nodes is each for each in self._seen):
                self._seen.append(nodes)
                self._closed.update((resource.key, node.name) for node in nodes)

    def in_front(self, turn: Turn, running: Mapping[int, int], most: int | None) -> Option | None:
        """A place in front of what waits there for someone who runs more."""
        person, priority = turn.lane.person.id, turn.lane.priority

        def goes_before(other: int) -> bool:
            fewer = running[person] < max(running[other], 1)
            return other != person and (priority, fewer) > (
                self._priority.get(other, priority),
                False,
            )

        open_ = {at for at, people in self._in_line.items() if all(map(goes_before, people))}
        if not open_ or turn.lane.demand.exclusive:
            return None

        def free(resource: Resource, node: Node) -> Share:
            usable = (resource.key, node.name) in open_ and not node.busy_cores
            return when_in_service(resource, node) if usable else Share(node.name, 0)

        options = (each for each in turn.options(free, most=0) if len(each.shares) == 1)
        return next((each for each in options if each.cores <= (most or each.cores)), None)

    def behind(self, turn: Turn, most: int | None) -> Option | None:
        def free(resource: Resource, node: Node) -> Share:
            at = (resource.key, node.name)
            shut = at in self._closed or self.used.get(at, 0) >= 1 or resource.needs_a_job
            # A runner would fill a workstation's cores without regard to its owner's programs.
            return (
                Share(node.name, 0) if shut or node.busy_cores else when_in_service(resource, node)
            )

        if not is_short(turn.lane):
            return None
        options = [option for option in turn.options(free, most) if len(option.shares) == 1]
        if options and options[0].resource.pilot:  # they all get their part
            return min(options, key=lambda o: self.used.get((o.resource.key, o.shares[0].node), 0))
        return options[0] if options else None
