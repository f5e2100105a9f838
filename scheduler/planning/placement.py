"""Fits one task onto the free parts of nodes."""

from collections.abc import Callable, Sequence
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


Free = Callable[[Node], Share]


def whole(node: Node) -> Share:
    return Share(node.name, node.cores, node.memory_mb or UNKNOWN_MEMORY_MB, node.gpus)


def place(demand: Demand, terms: Terms, nodes: Sequence[Node], free: Free) -> tuple[Share, ...]:
    """Fill nodes in order, from the first one that leads to the most cores. Empty if none does."""
    rooms = [room for node in nodes if (room := _room(demand, node, free(node)))]
    width = demand.nodes or terms.max_nodes
    best: tuple[Share, ...] = ()
    for start in range(len(rooms) - (demand.nodes or 1) + 1):
        shares = _fill_or_fewer(demand, terms, rooms[start : start + width])
        if cores_of(shares) > cores_of(best):
            best = shares
        if cores_of(best) == terms.most:
            return best
    # The roomiest nodes may not be neighbours.
    roomiest = sorted(rooms, key=lambda room: (-room.gpus * demand.gpus, -room.cores))[:width]
    if len(roomiest) >= (demand.nodes or 1):
        best = max(best, _fill_or_fewer(demand, terms, roomiest), key=cores_of)
    return best


def cores_of(shares: Sequence[Share]) -> int:
    return sum(share.cores for share in shares)


def _room(demand: Demand, node: Node, free: Share) -> Share | None:
    cores = free.cores
    if demand.memory_mb_per_core:
        cores = min(cores, free.memory_mb // demand.memory_mb_per_core)
    if cores < 1 or (demand.exclusive and free.cores < node.cores):
        return None
    return Share(node.name, cores, free.memory_mb, free.gpus)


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
