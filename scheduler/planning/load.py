"""What is held of each node, and what is free."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scheduler.planning.estimate import Estimate
from scheduler.planning.placement import Share, whole
from scheduler.planning.site import Node, Resource
from scheduler.planning.terms import Terms

Place = tuple[str, str]  # a resource's key and one of its nodes


@dataclass(frozen=True, eq=False)
class Held:
    """What one attempt has of a resource, or what `count` of them wait for at its runner."""

    resource: str  # its key
    shares: tuple[Share, ...]
    person: int
    count: int = 1
    ahead_seconds: float | None = None  # the expected run time of each, while they only wait
    team: int = 0
    package: str = ""
    task: int = 0
    began: float = 0  # or when it should
    estimate: Estimate | None = None
    wall_time: float | None = None
    priority: int = 0
    preemptible: bool = False
    leaving: bool = False  # it has been told to stop

    def told_to_stop(self) -> "Held":
        return replace(self, leaving=True)


class Load:
    def __init__(self) -> None:
        self._held: dict[str, dict[str, Share]] = defaultdict(dict)
        self._free: dict[str, dict[str, Share]] = {}  # of the resources that were asked about
        self._cores: dict[str, int] = {}

    def add(self, resource: str, share: Share, times: int = 1) -> None:
        if (free := self._free.get(resource)) is None:
            held = self._held[resource]
            held[share.node] = (held.get(share.node) or Share(share.node, 0)).plus(share, times)
        elif before := free.get(share.node):
            after = free[share.node] = before.plus(share, -times)
            self._cores[resource] += max(after.cores, 0) - max(before.cores, 0)

    def left(self, resource: Resource) -> dict[str, Share]:
        """By node in service. It is less than nothing where jobs wait in a batch system."""
        if (free := self._free.get(resource.key)) is None:
            held = self._held.pop(resource.key, {})
            free = self._free[resource.key] = {}
            for node in () if resource.pause else resource.nodes:
                if node.in_service:
                    room = whole(node).plus(Share(node.name, node.busy_cores), -1)
                    free[node.name] = room.plus(held[node.name], -1) if node.name in held else room
            self._cores[resource.key] = sum(max(room.cores, 0) for room in free.values())
        return free

    def cores(self, resource: Resource) -> int:
        """That are free."""
        if resource.key not in self._cores:
            self.left(resource)
        return self._cores[resource.key]

    def free(self, resource: Resource, node: Node) -> Share:
        room = self.left(resource).get(node.name) if node.available else None
        if room is None:
            return Share(node.name, 0)
        return room if room.memory_mb >= 0 and room.gpus >= 0 else room.within(room)

    def not_ours(self, resource: Resource, node: Node) -> Share:
        """What would be free once the work of others has gone."""
        room = self.left(resource).get(node.name) if node.available else None
        return room.plus(Share(node.name, node.busy_cores)) if room else Share(node.name, 0)

    def open(
        self, resource: Resource, terms: Terms, nodes: Sequence[Node]
    ) -> tuple[Sequence[Node], int]:
        """The nodes that are worth a closer look, and the most cores that they could give."""
        if self.cores(resource) < terms.least:
            return (), 0
        if len(nodes) == 1:
            return nodes, terms.most
        left, least = self.left(resource), terms.least if terms.max_nodes == 1 else 1
        rooms = [
            (room.cores, n) for n in nodes if (room := left.get(n.name)) and room.cores >= least
        ]
        most = min(sum(heapq.nlargest(terms.max_nodes, (cores for cores, _ in rooms))), terms.most)
        if terms.max_nodes == 1:  # those that could give that much go first
            return [n for cores, n in rooms if cores >= most] + [
                n for c, n in rooms if c < most
            ], most
        return [node for _, node in rooms], most
