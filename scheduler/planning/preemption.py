"""Makes room for urgent tasks, at the least loss of work."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

from scheduler.planning.load import Held, Place
from scheduler.planning.options import Fit, narrowest
from scheduler.planning.placement import Share, cores_of, place
from scheduler.planning.site import Node
from scheduler.planning.timeline import Slot, Timeline
from scheduler.planning.turn import Turn


class Preemption:
    """For one pass."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.chosen: list[Held] = []
        self._coming: dict[Place, Share] = {}  # from those that leave, less what is promised
        for held in timeline.held:
            if held.leaving:
                self._add(held.resource, held.shares)

    def make_room(self, turn: Turn) -> bool:
        """For one more task of the lane. It may be enough to wait for those that are leaving."""
        taken = set(self.chosen)
        able = [
            held
            for held in self.timeline.held
            if held.preemptible and not held.leaving and held not in taken
            if held.priority < turn.lane.priority
        ]
        ways = (
            (victims, fit)
            for fit in map(narrowest, turn.fits)
            for victims in self._ways(turn, fit, able)
        )
        best = min(ways, key=lambda way: (sum(map(self._lost, way[0])), len(way[0])), default=None)
        if best is None:
            return False
        victims, fit = best
        shares = self._place(turn, fit, victims)
        for held in victims:
            self._add(held.resource, held.shares)
        self.chosen += victims
        named = fit.resource.node_named
        rooms = tuple(self._room(fit, named[share.node], ()) for share in shares)
        slot = Slot(self.timeline.now, shares, rooms, True)
        self.timeline.book(fit.resource, turn.kept(fit, slot), turn.seconds, turn.head)
        self._add(fit.resource.key, turn.kept(fit, slot).shares, -1)
        return True

    def _lost(self, held: Held) -> float:
        return cores_of(held.shares) * max(self.timeline.now - held.began, 0)

    def _ways(self, turn: Turn, fit: Fit, able: Sequence[Held]) -> Iterator[list[Held]]:
        if self._place(turn, fit, ()):
            yield []
            return
        on: dict[str, list[Held]] = defaultdict(list)
        for held in (held for held in able if held.resource == fit.resource.key):
            for share in held.shares:
                on[share.node].append(held)
        nodes = [node for node in fit.nodes if node.name in on]
        if fit.terms.max_nodes == 1:
            groups = [(fit._replace(nodes=[node]), on[node.name]) for node in nodes]
        else:
            groups = [(fit, list({held: None for node in nodes for held in on[node.name]}))]
        for part, helds in groups:
            if self._place(turn, part, helds):
                yield self._fewest(turn, part, sorted(helds, key=self._lost))
                yield self._fewest(turn, part, sorted(helds, key=lambda held: -held.began))
                yield from ([held] for held in helds if self._place(turn, part, [held]))

    def _fewest(self, turn: Turn, fit: Fit, helds: list[Held]) -> list[Held]:
        """Take them in order until there is room; then spare those that were not needed."""
        enough = bisect_left(
            range(len(helds)), True, key=lambda n: bool(self._place(turn, fit, helds[:n]))
        )
        victims = helds[:enough]
        for held in sorted(victims, key=self._lost, reverse=True):
            rest = [each for each in victims if each is not held]
            victims = rest if self._place(turn, fit, rest) else victims
        return victims

    def _place(self, turn: Turn, fit: Fit, victims: Sequence[Held]) -> tuple[Share, ...]:
        freed: dict[str, list[tuple[Held, Share]]] = defaultdict(list)
        for held in victims:
            for share in held.shares:
                freed[share.node].append((held, share))

        def free(node: Node) -> Share:
            timeline, gone = self.timeline, freed[node.name]
            room = self._room(fit, node, (share for _, share in gone))
            # What an earlier deadline has reserved would not be this task's, though it came free.
            for booking in timeline.booked.get((fit.resource.key, node.name), ()):
                if booking.start > timeline.now and not timeline.may_pass(turn.head, booking):
                    gained = (
                        share for held, share in gone if timeline.outlasts(held, booking.start)
                    )
                    room = room.within(reduce(Share.plus, gained, booking.spare))
            return room

        nodes = (node for node in fit.nodes if node.in_service)
        return place(turn.lane.demand, fit.terms, nodes, free)

    def _room(self, fit: Fit, node: Node, freed: Iterable[Share]) -> Share:
        room = self.timeline.load.free(fit.resource, node)
        for share in (*freed, self._coming.get((fit.resource.key, node.name), Share("", 0))):
            room = room.plus(share)
        return room

    def _add(self, resource: str, shares: Iterable[Share], times: int = 1) -> None:
        for share in shares:
            before = self._coming.get((resource, share.node), Share(share.node, 0))
            self._coming[resource, share.node] = before.plus(share, times)
