"""Where a task could run, best first, and why not elsewhere. Quotes and the planner share this."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from scheduler.planning.estimate import Estimate
from scheduler.planning.load import Load
from scheduler.planning.placement import Share, cores_of, place, whole
from scheduler.planning.site import Demand, Node, Person, Resource, Site, Way
from scheduler.planning.terms import Terms, terms_on
from scheduler.planning.widths import Widths

UNKNOWN_SECONDS = 12 * 3600.0  # kept clear before a downtime, for a task of unknown length

Free = Callable[[Resource, Node], Share]


class Fit(NamedTuple):
    """Nodes that could hold a task, if they were empty."""

    resource: Resource
    terms: Terms
    nodes: Sequence[Node]


@dataclass(frozen=True)
class Option:
    resource: Resource
    terms: Terms
    shares: tuple[Share, ...]
    estimate: Estimate | None
    usable: Sequence[Node] = ()  # all the nodes on which its terms hold
    spread: bool = False  # a batch system would start its ranks
    trusted: bool = False  # so it may run on a node that confines less than the login node
    delay: float = 0  # for copies, and in the resource's own queue
    blind: bool = False  # it has to wait there, and nothing says for how long

    @property
    def cores(self) -> int:
        return cores_of(self.shares)

    @property
    def way(self) -> Way:
        return _way(self.resource, self.terms, self.shares)

    @property
    def seconds(self) -> float | None:
        """Until it would be done."""
        return self.delay + self.estimate.seconds if self.estimate else None

    @property
    def rank(self) -> tuple[float, int]:
        guess = round(18000 / self.cores) - len(self.resource.nodes) + 60
        return guess if self.seconds is None else self.seconds, -self.cores

    def queued(self) -> "Option":
        """As it would be if the batch system had no room. Unknown, the wait is one such run."""
        delays, run = self.resource.delays, self.estimate.seconds if self.estimate else 0
        wait = delays.wait(self.cores)
        delay = self.delay + max((run if wait is None else wait) - delays.prompt, 0)
        return replace(self, delay=delay, blind=wait is None and not self.estimate)

    def cost(self, seconds: float) -> float:
        return self.resource.price * self.cores * seconds / 3600

    def holds(self, exclusive: bool) -> Sequence[Share]:
        """What it keeps from others: for an exclusive task, all the cores of its nodes."""
        if not exclusive:
            return self.shares
        return [replace(s, cores=n.cores) for s, n in zip(self.shares, self.nodes(), strict=True)]

    def nodes(self) -> list[Node]:
        """The node of each share."""
        return [self.resource.node_named[share.node] for share in self.shares]


def _way(resource: Resource, terms: Terms, shares: Sequence[Share]) -> Way:
    return Way(resource.name, cores_of(shares), len(shares), terms.rule)


def narrowest(fit: Fit) -> Fit:
    return fit._replace(terms=up_to(fit.terms, fit.terms.least))


def exactly(terms: Terms, cores: int) -> Terms:
    return terms if terms.least == terms.most == cores else replace(terms, least=cores, most=cores)


def up_to(terms: Terms, cores: int) -> Terms:
    return terms if terms.most == cores else replace(terms, most=cores)


def fitted(demand: Demand, terms: Terms, nodes: Sequence[Node]) -> Terms | None:
    """With the least cores on which the empty nodes hold it: its GPUs may take several nodes."""

    def holds(most: int) -> bool:
        return bool(place(demand, up_to(terms, most), nodes, whole))

    if holds(terms.least):
        return terms
    if not holds(terms.most):
        return None
    return replace(terms, least=bisect_left(range(terms.most), True, terms.least, key=holds))


def _within(demand: Demand, fits: list[Fit], most: int | None) -> list[Fit]:
    if most is None:
        return fits
    if not demand.exclusive:
        return [fit for fit in fits if fit.terms.least <= most]
    found = []
    for resource, terms, nodes in fits:
        if small := [node for node in nodes if node.cores * (demand.nodes or 1) <= most]:
            width = most // max(1, *(node.cores for node in small))
            terms = replace(terms, max_nodes=min(terms.max_nodes, width))
            if fitting := fitted(demand, terms, small):
                found.append(Fit(resource, fitting, small))
    return found


class Prospects:
    """What the site could ever give one demand."""

    def __init__(
        self,
        site: Site,
        demand: Demand,
        person: Person,
        seconds: float | None = None,
        widths: Widths | None = None,
        input_mb: float = 0,
    ) -> None:
        """`seconds` is how long it may be expected to take."""
        self.demand, self.seconds = demand, demand.wall_time or seconds or UNKNOWN_SECONDS
        self.person, self.widths, self.input_mb = person, widths, input_mb
        self.refused: dict[str, str] = {}
        self.undecided: list[str] = []  # resources whose nodes are not known yet
        self.fits: list[Fit] = []
        for resource in site.resources:
            usable, reasons = terms_on(site, demand, person, resource)
            fits = [
                Fit(resource, fitting, self._clear(resource, nodes))
                for terms, nodes in usable.items()
                if (fitting := fitted(demand, terms, nodes))
            ]
            if fits and demand.exclusive and not (fits := _within(demand, fits, cap := person.cap)):
                usable = {}
                reasons = [f"it takes whole nodes, and only {cap} cores may be held at one time"]
            self.fits += fits
            if fits:
                continue
            if not resource.nodes and not reasons and not resource.inspected:
                self.undecided.append(resource.name)
                reasons = [resource.pause or "its nodes have not been discovered yet"]
            reasons = [self._too_small(*entry) for entry in usable.items()] + reasons
            self.refused[resource.name] = "; ".join(reasons[:3]) or "it has no nodes"

    def on(self, site: Site, demand: Demand | None = None) -> "Prospects":
        """The same task's, elsewhere or in another shape."""
        demand = demand or self.demand
        return Prospects(site, demand, self.person, self.seconds, self.widths, self.input_mb)

    def _clear(self, resource: Resource, nodes: Sequence[Node]) -> Sequence[Node]:
        if resource.clear_seconds > self.seconds:
            return nodes
        return [n if n.clear_seconds > self.seconds else replace(n, available=False) for n in nodes]

    @property
    def possible(self) -> bool:
        return bool(self.fits or self.undecided)

    def within(self, most: int | None) -> list[Fit]:
        """Where it would hold at most so many cores. An exclusive task holds all of its nodes'."""
        return _within(self.demand, self.fits, most)

    def options(
        self, free: Free, most: int | None = None, load: Load | None = None
    ) -> list[Option]:
        """The best option on each resource that has room, on at most so many cores.

        0 stands for its least. A `load` that `free` stays within spares a look at full nodes.
        """
        found = list(self._options(free, most, load))
        if len(found) < 2:
            return found
        best: dict[str, Option] = {}
        for option in sorted(found, key=lambda option: option.rank):
            best.setdefault(option.resource.key, option)
        return list(best.values())

    def _options(self, free: Free, most: int | None, load: Load | None) -> Iterator[Option]:
        for fit in self.within(most) if most else self.fits:
            resource, terms, nodes = fit
            nodes, widest = load.open(*fit) if load else (nodes, terms.most)
            widest = widest if most is None else min(widest, most or terms.least)
            if widest < terms.least:
                continue
            terms, room = up_to(terms, widest), partial(free, resource)
            shares = place(self.demand, terms, nodes, room)
            if not shares and self.demand.memory_mb and terms.max_nodes > 1:
                # Memory is shared out by cores, so fewer may suit a node that is short of it.
                shares = place(self.demand, up_to(terms, terms.least), nodes, room)
            if not shares:
                continue
            greedy = terms.rule and terms.rule.all_free_cores
            if self.widths and not greedy and cores_of(shares) > terms.least:
                cores = self.widths.choose(_way(resource, terms, shares), terms.least)
                if cores < cores_of(shares):
                    shares = place(self.demand, exactly(terms, cores), nodes, room) or shares
            yield self.option(fit, shares)

    def option(self, fit: Fit, shares: tuple[Share, ...]) -> Option:
        resource, terms, nodes = fit
        batch, delays = resource.batch, resource.delays
        ways = [_way(resource, terms, shares)]
        launched = terms.installation.spreads and self.demand.ranks
        delay = delays.copy + delays.copy_per_mb * self.input_mb
        return Option(
            *(resource, terms, shares, self.widths.timing(ways)[0] if self.widths else None),
            usable=nodes,
            spread=batch is not None and (launched or len(shares) > 1),
            trusted=batch is not None and batch.trusts(self.person),
            delay=delay + (delays.prompt if resource.needs_a_job else 0),
        )

    @property
    def capacity(self) -> int:
        """The cores in service that it could use."""
        usable = (node for r, _, nodes in self.fits if not r.pause for node in nodes)
        return sum(node.cores for node in usable if node.in_service)

    def why_refused(self) -> str:
        """Why no resource can take the task, the telling reasons first."""
        reasons = sorted(self.refused.items(), key=lambda entry: "not installed" in entry[1])
        asked = [entry for entry in reasons if self.demand.resource in ("", entry[0])]
        text = " ".join(
            f"On {name}, {reason}{'.' * (reason[-1] not in '?…')}" for name, reason in asked[:5]
        )
        return text or "There is no such resource."

    def least_memory(self, terms: Terms) -> int:
        return self.demand.memory_mb or self.demand.memory_mb_per_core * terms.least

    def _too_small(self, terms: Terms, nodes: Sequence[Node]) -> str:
        demand, width = self.demand, self.demand.nodes or terms.max_nodes
        if len(nodes) < (demand.nodes or 1):
            return f"it asks for {demand.nodes} nodes, and only {len(nodes)} can take it"
        within = "its largest node has" if min(width, len(nodes)) == 1 else f"{width} nodes have"
        needs = {"cores": terms.least, "memory_mb": self.least_memory(terms), "gpus": demand.gpus}
        for amount, unit in (("cores", "cores"), ("memory_mb", "MB of memory"), ("gpus", "GPUs")):
            sizes = sorted((getattr(whole(node), amount) for node in nodes), reverse=True)
            if sum(sizes[:width]) < needs[amount]:
                return f"it needs {needs[amount]} {unit}, and {within} {sum(sizes[:width])}"
        return "no node has the cores, memory and GPUs that it needs, all together"


def when_empty(resource: Resource, node: Node) -> Share:
    return whole(node)


def when_in_service(resource: Resource, node: Node) -> Share:
    return whole(node) if node.in_service and not resource.pause else Share(node.name, 0)
