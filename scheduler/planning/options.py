"""Where a task could run, best first, and why not elsewhere. Quotes and the planner share this."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from scheduler.planning.placement import Share, cores_of, place, whole
from scheduler.planning.site import Demand, Node, Person, Resource, Site
from scheduler.planning.terms import Terms, count, terms_on

UNKNOWN_SECONDS = 12 * 3600.0  # kept clear before a downtime, for a task of unknown length


@dataclass(frozen=True)
class Option:
    resource: Resource
    terms: Terms
    shares: tuple[Share, ...]
    seconds: float | None
    usable: Sequence[Node] = ()  # all the nodes on which its terms hold
    spread: bool = False  # a batch system would start its ranks
    trusted: bool = False  # so it may run on a node that confines less than the login node

    @property
    def cores(self) -> int:
        return cores_of(self.shares)

    @property
    def rank(self) -> tuple[float, int]:
        guess = round(18000 / self.cores) - len(self.resource.nodes) + 60
        return guess if self.seconds is None else self.seconds, -self.cores

    def holds(self, exclusive: bool) -> list[Share]:
        """What it keeps from others: for an exclusive task, all the cores of its nodes."""
        pairs = zip(self.shares, self.nodes(), strict=True)
        return [replace(share, cores=node.cores) if exclusive else share for share, node in pairs]

    def nodes(self) -> list[Node]:
        """The node of each share."""
        return [self.resource.node_named[share.node] for share in self.shares]


class Load:
    """What is held of each node."""

    def __init__(self) -> None:
        self._held: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0, 0])

    def add(self, resource: str, share: Share) -> None:
        held = self._held[resource, share.node]
        held[0] += share.cores
        held[1] += share.memory_mb
        held[2] += share.gpus

    def free(self, resource: Resource, node: Node) -> Share:
        if resource.pause or not node.in_service:
            return Share(node.name, 0)
        size, (cores, memory_mb, gpus) = whole(node), self._held[resource.key, node.name]
        memory_left, gpus_left = max(size.memory_mb - memory_mb, 0), max(size.gpus - gpus, 0)
        return Share(node.name, size.cores - node.busy_cores - cores, memory_left, gpus_left)


class Prospects:
    """What the site could ever give one demand."""

    def __init__(
        self, site: Site, demand: Demand, person: Person, seconds: float | None = None
    ) -> None:
        """`seconds` is how long it may be expected to take."""
        self.demand, self.seconds = demand, demand.wall_time or seconds or UNKNOWN_SECONDS
        self.person = person
        self.refused: dict[str, str] = {}
        self.undecided: list[str] = []  # resources whose nodes are not known yet
        self._fits: list[tuple[Resource, Terms, list[Node]]] = []
        for resource in site.resources:
            usable, reasons = terms_on(site, demand, person, resource)
            fits = [
                (resource, t, self._clear(nodes))
                for t, nodes in usable.items()
                if self._ever(t, nodes)
            ]
            self._fits += fits
            if fits:
                continue
            if not resource.nodes and not reasons and not resource.inspected:
                self.undecided.append(resource.name)
                reasons = [resource.pause or "its nodes have not been discovered yet"]
            reasons = [self._too_small(*entry) for entry in usable.items()] + reasons
            self.refused[resource.name] = "; ".join(reasons[:3]) or "it has no nodes"

    def _clear(self, nodes: list[Node]) -> list[Node]:
        return [n if n.clear_seconds > self.seconds else replace(n, available=False) for n in nodes]

    def _ever(self, terms: Terms, nodes: list[Node]) -> bool:
        return bool(place(self.demand, terms, nodes, whole))

    @property
    def possible(self) -> bool:
        return bool(self._fits or self.undecided)

    def options(
        self, free: Callable[[Resource, Node], Share], narrowest: bool = False
    ) -> list[Option]:
        """The best option on each resource that has room."""
        best: dict[str, Option] = {}
        for option in sorted(self._options(free, narrowest), key=lambda option: option.rank):
            best.setdefault(option.resource.key, option)
        return list(best.values())

    def _options(
        self, free: Callable[[Resource, Node], Share], narrowest: bool
    ) -> Iterator[Option]:
        for resource, terms, nodes in self._fits:
            terms = replace(terms, most=terms.least) if narrowest else terms
            launched = terms.installation.spreads and self.demand.ranks
            if shares := place(self.demand, terms, nodes, partial(free, resource)):
                formula = terms.rule.seconds if terms.rule else None
                seconds = formula(cores_of(shares), len(shares)) if formula else None
                trusted = resource.batch is not None and resource.batch.trusts(self.person)
                spread = resource.batch is not None and (launched or len(shares) > 1)
                yield Option(resource, terms, shares, seconds, nodes, spread, trusted)

    @property
    def capacity(self) -> int:
        """The cores in service that it could use."""
        usable = (node for r, _, nodes in self._fits if not r.pause for node in nodes)
        return sum(node.cores for node in usable if node.in_service)

    def usable_nodes(self) -> Iterator[tuple[str, str]]:
        return ((r.key, node.name) for r, _, nodes in self._fits for node in nodes)

    def why_refused(self) -> str:
        """Why no resource can take the task, the telling reasons first."""
        reasons = sorted(self.refused.items(), key=lambda entry: "not installed" in entry[1])
        asked = [entry for entry in reasons if self.demand.resource in ("", entry[0])]
        text = " ".join(
            f"On {name}, {reason}{'.' * (reason[-1] not in '?…')}" for name, reason in asked[:5]
        )
        return text or "There is no such resource."

    def why_waiting(self, load: Load) -> tuple[str, str]:
        """A reason code and its words, for a task that found no room."""
        if not self._fits:
            return "no_resource", f"No resource can run it at present. {self.why_refused()}"
        waits = self.waits(load)
        text = "; or ".join(words for _, words in list(waits.values())[:3])
        return next(iter(waits.values()))[0], f"Waiting for {text}."

    def waits(self, load: Load) -> dict[str, tuple[str, str]]:
        """What it would wait for, by resource."""
        return {r.name: self._wait(r, terms, nodes, load) for r, terms, nodes in self._fits}

    def _wait(
        self, resource: Resource, terms: Terms, nodes: list[Node], load: Load
    ) -> tuple[str, str]:
        name, demand = resource.name, self.demand
        if resource.pause:
            return "resource_unavailable", f"{name}, because {resource.pause}"
        if not place(demand, terms, [node for node in nodes if node.in_service], whole):
            if soon := next((n for n in nodes if n.clear_seconds <= self.seconds), None):
                hint = " (a task with a short enough wall_time may go before it)"
                return "downtime", f"the end of {soon.downtime}{hint if soon.clear_seconds else ''}"
            return "nodes_unavailable", f"nodes of {name} to come back into service"
        if batch := resource.batch:
            if batch.put_off:
                return "submit_limit", f"{name} to take jobs again: {batch.put_off}"
            waiting = count(batch.settings.max_waiting, "job")
            return (
                "queue_full",
                f"room in the queue of {name}, where at most {waiting} of ours wait",
            )
        rooms = [load.free(resource, node) for node in nodes]
        widest = sorted((room.cores for room in rooms), reverse=True)[: terms.max_nodes]
        if demand.exclusive:
            return "waiting_for_node", f"an empty node on {name}"
        if sum(widest) >= terms.least and demand.gpus > max(room.gpus for room in rooms):
            return "waiting_for_gpus", f"{count(demand.gpus, 'free GPU')} on {name}"
        if sum(widest) >= terms.least and (memory_mb := self._least_memory(terms)):
            return "waiting_for_memory", f"{memory_mb} MB of free memory on {name}"
        return "waiting_for_cores", f"{count(terms.least, 'free core')} on {name}"

    def _least_memory(self, terms: Terms) -> int:
        return self.demand.memory_mb or self.demand.memory_mb_per_core * terms.least

    def _too_small(self, terms: Terms, nodes: list[Node]) -> str:
        demand, width = self.demand, self.demand.nodes or terms.max_nodes
        if len(nodes) < (demand.nodes or 1):
            return f"it asks for {demand.nodes} nodes, and only {len(nodes)} can take it"
        within = "its largest node has" if min(width, len(nodes)) == 1 else f"{width} nodes have"
        needs = {"cores": terms.least, "memory_mb": self._least_memory(terms), "gpus": demand.gpus}
        for amount, unit in (("cores", "cores"), ("memory_mb", "MB of memory"), ("gpus", "GPUs")):
            sizes = sorted((getattr(whole(node), amount) for node in nodes), reverse=True)
            if sum(sizes[:width]) < needs[amount]:
                return f"it needs {needs[amount]} {unit}, and {within} {sum(sizes[:width])}"
        return "no node has the cores, memory and GPUs that it needs, all together"


def when_empty(resource: Resource, node: Node) -> Share:
    return whole(node)


def when_in_service(resource: Resource, node: Node) -> Share:
    return whole(node) if node.in_service and not resource.pause else Share(node.name, 0)
