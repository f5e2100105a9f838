"""Fits one task onto the free parts of nodes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from scheduler.planning.site import Demand, Node
from scheduler.planning.terms import Terms

UNKNOWN_MEMORY_MB = 10**12


@dataclass(frozen=True)
class Share:
    """An amount of one node."""

    node: str
    cores: int
    memory_mb: int = 0
    gpus: int = 0

    def plus(self, other: "Share", times: int = 1) -> "Share":
        return Share(
            self.node,
            self.cores + times * other.cores,
            self.memory_mb + times * other.memory_mb,
            self.gpus + times * other.gpus,
        )

    def within(self, other: "Share") -> "Share":
        """What both have, and never less than nothing."""
        return Share(
            self.node,
            max(min(self.cores, other.cores), 0),
            max(min(self.memory_mb, other.memory_mb), 0),
            max(min(self.gpus, other.gpus), 0),
        )


Free = Callable[[Node], Share]


def whole(node: Node) -> Share:
    return Share(node.name, node.cores, node.memory_mb or UNKNOWN_MEMORY_MB, node.gpus)


def place(demand: Demand, terms: Terms, nodes: Iterable[Node], free: Free) -> tuple[Share, ...]:
    """Fill nodes in order, from the first one that leads to the most cores. Empty if none does."""
    width, rooms = demand.nodes or terms.max_nodes, []
    best: tuple[Share, ...] = ()
    most = 0

    def windows() -> Iterator[list[Share]]:
        for node in nodes:
            if room := _room(demand, node, free(node)):
                rooms.append(room)
                if len(rooms) >= width:
                    yield rooms[-width:]
        if width > 1 and len(rooms) >= (demand.nodes or 1):
            if not demand.nodes:
                yield from (rooms[-size:] for size in range(min(width - 1, len(rooms)), 0, -1))
            # The roomiest nodes may not be neighbours.
            yield sorted(rooms, key=lambda room: (-room.gpus * demand.gpus, -room.cores))[:width]

    for window in windows():
        if cores_of(window) > most and (shares := _fill_or_fewer(demand, terms, window)):
            if (cores := cores_of(shares)) > most:
                best, most = shares, cores
            if most == terms.most:
                break
    return best


def cores_of(shares: Sequence[Share]) -> int:
    return shares[0].cores if len(shares) == 1 else sum(share.cores for share in shares)


def _room(demand: Demand, node: Node, free: Share) -> Share | None:
    cores = free.cores
    if demand.memory_mb_per_core:
        cores = min(cores, free.memory_mb // demand.memory_mb_per_core)
    if cores < 1 or (demand.exclusive and free.cores < node.cores):
        return None
    return free if cores == free.cores else Share(node.name, cores, free.memory_mb, free.gpus)


def _fill_or_fewer(demand: Demand, terms: Terms, rooms: Sequence[Share]) -> tuple[Share, ...]:
    """Memory is shared out by cores, so one node that is short of it can spoil the rest."""
    shares = _fill(demand, terms, rooms)
    while not shares and demand.memory_mb and not demand.nodes and cores_of(rooms) > terms.least:
        rooms = rooms[:-1]
        shares = _fill(demand, terms, rooms)
    return shares


def _fill(demand: Demand, terms: Terms, rooms: Sequence[Share]) -> tuple[Share, ...]:
    total = min(terms.most, cores_of(rooms))
    if total < terms.least:
        return ()
    shares, cores_left, gpus_left = [], total, demand.gpus
    # A task that names its node count gets even parts: the tightest node chooses first.
    for index, room in enumerate(sorted(rooms, key=lambda r: r.cores) if demand.nodes else rooms):
        fair = -(-cores_left // (len(rooms) - index)) if demand.nodes else cores_left
        cores, gpus = min(room.cores, fair), min(room.gpus, gpus_left)
        memory_mb = cores * demand.memory_mb_per_core or -(-demand.memory_mb * cores // total)
        if memory_mb > room.memory_mb:
            return ()
        if cores:
            shares.append(Share(room.node, cores, memory_mb, gpus))
            cores_left, gpus_left = cores_left - cores, gpus_left - gpus
    return () if gpus_left else tuple(shares)
