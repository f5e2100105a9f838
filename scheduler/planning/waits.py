"""What a task that found no room waits for, as a reason code and in words."""

from scheduler.planning.load import Load
from scheduler.planning.options import Fit, Prospects, fitted
from scheduler.planning.terms import count

Why = tuple[str, str]


def why_waiting(prospects: Prospects, load: Load) -> Why:
    if not prospects.fits:
        return "no_resource", f"No resource can run it at present. {prospects.why_refused()}"
    found = list(waits(prospects, load).values())
    return found[0][0], f"Waiting for {'; or '.join(words for _, words in found[:3])}."


def waits(prospects: Prospects, load: Load) -> dict[str, Why]:
    """By resource."""
    return {
        fit.resource.name: _closed(prospects, fit) or _full(prospects, fit, load)
        for fit in prospects.fits
    }


def _closed(prospects: Prospects, fit: Fit) -> Why | None:
    (resource, terms, nodes), name = fit, fit.resource.name
    if resource.pause:
        return "resource_unavailable", f"{name}, because {resource.pause}"
    if fitted(prospects.demand, terms, resource.serving(nodes)):
        return None
    if soon := next((node for node in nodes if node.clear_seconds <= prospects.seconds), None):
        hint = " (a task with a short enough wall_time may go before it)"
        return "downtime", f"the end of {soon.downtime}{hint if soon.clear_seconds else ''}"
    return "nodes_unavailable", f"nodes of {name} to come back into service"


def _full(prospects: Prospects, fit: Fit, load: Load) -> Why:
    (resource, terms, _), name, demand = fit, fit.resource.name, prospects.demand
    if batch := resource.batch:
        if batch.put_off:
            return "submit_limit", f"{name} to take jobs again: {batch.put_off}"
        waiting = count(batch.settings.max_waiting, "job")
        return "queue_full", f"room in the queue of {name}, where at most {waiting} of ours wait"
    if demand.exclusive:
        return "waiting_for_node", f"an empty node on {name}"
    if demand.gpus or prospects.least_memory(terms):
        nodes, most = load.open(*fit)
        if most >= terms.least and any(load.free(resource, node).cores > 0 for node in nodes):
            if demand.gpus and all(load.free(resource, n).gpus < demand.gpus for n in nodes):
                return "waiting_for_gpus", f"{count(demand.gpus, 'free GPU')} on {name}"
            if memory_mb := prospects.least_memory(terms):
                return "waiting_for_memory", f"{memory_mb} MB of free memory on {name}"
    return "waiting_for_cores", f"{count(terms.least, 'free core')} on {name}"
