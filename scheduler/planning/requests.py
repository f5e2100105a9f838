"""What a job asks of a batch system, for a task or for a pilot."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from providers.batch.dialect import Request
from providers.runner.protocol import copy_back_seconds
from scheduler.planning.placement import Share, whole
from scheduler.planning.site import Demand, Node, Resource


def request_for(
    demand: Demand,
    resource: Resource,
    usable: Collection[Node],
    shares: Sequence[Share],
    priority: int,
) -> Request:
    """The batch system chooses among the usable nodes; the shares only give the shape."""
    batch = resource.batch
    assert batch
    chosen = batch.template_for(demand)
    use = [node.name for node in usable if node.available]
    barred = {node.name for node in resource.nodes_of(chosen.queue)}.difference(use)
    avoid = {*resource.node_named, *batch.other_nodes}.difference(use)
    limited = bool(barred or batch.other_nodes)
    request = Request(
        name="",
        cores=tuple(share.cores for share in shares),
        ranks=demand.ranks or len(shares) > 1,
        memory_mb=max(share.memory_mb for share in shares),
        gpus=-(-demand.gpus // len(shares)),
        wall_time=chosen.wall_time,
        queue=chosen.queue,
        account=chosen.account,
        priority=priority - 1,
        exclusive=demand.exclusive,
        use=tuple(use) if limited else (),
        avoid=tuple(sorted(avoid)) if limited else (),
        directives=tuple(chosen.directives),
    )
    closed = (n.name for n in usable if not n.available and _holds(n, request, min(request.cores)))
    request = pinned(replace(request, closed=tuple(closed)), usable, shares)
    if request.wall_time and batch.settings.scratch:
        longer = request.wall_time + 2 * copy_back_seconds(request.wall_time)
        return replace(request, wall_time=batch.capped(chosen.queue, longer))
    return request


def pinned(request: Request, usable: Collection[Node], shares: Sequence[Share]) -> Request:
    """With the nodes that it may be pinned to: if there is no choice, those of the shares."""
    if not request.avoid:
        return request
    fitting = [n.name for n in usable if n.in_service and _holds(n, request, max(request.cores))]
    pins = fitting if len(fitting) > len(shares) else [share.node for share in shares]
    return replace(request, pins=tuple(pins))


def _holds(node: Node, request: Request, cores: int) -> bool:
    size = whole(node)
    return size.cores >= cores and size.memory_mb >= request.memory_mb and size.gpus >= request.gpus
