"""What the planner is told: the resources, the lab's limits and rules, and what a task asks for."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf, log
from typing import Any, NamedTuple

from providers.batch.settings import BatchSettings, Template
from scheduler.planning.estimate import Estimate

UNNUMBERED = "-"  # asks for the installations that have no version


@dataclass(frozen=True)
class Node:
    name: str
    cores: int
    memory_mb: int = 0  # 0 when it is not known
    gpus: int = 0
    software: frozenset[str] = frozenset()
    available: bool = True  # not drained
    down: bool = False
    busy_cores: int = 0  # with work that is not ours
    sockets: int = 1
    queues: frozenset[str] = frozenset()
    clear_seconds: float = inf  # until its next downtime
    downtime: str = ""  # that window, in words

    @property
    def in_service(self) -> bool:
        return self.available and not self.down


@dataclass(frozen=True)
class Installation:
    id: int
    package: str  # in lower case, as all package names here
    version: str = ""
    nodes: frozenset[str] = frozenset()  # empty for all
    spreads: bool = False  # its launcher has the batch system start the ranks


@dataclass(frozen=True)
class Pilot:
    name: str = ""
    pool: str = ""  # empty once it takes no more
    lane: int = 0  # that asked for it
    node: str = ""
    cores: int = 0
    memory_mb: int = 0
    running: bool = False
    wall_time: float | None = None
    seconds_left: float = inf
    lasting: bool = False  # the minimum, or a task that has proved long, keeps it anyway


def pilot_key(name: str) -> str:
    return f"/{name}"  # no resource has a slash in its name


@dataclass(frozen=True)
class Batch:
    """A resource's own queue."""

    settings: BatchSettings
    queues: Mapping[str, float | None] = field(
        default_factory=dict
    )  # with their longest wall times
    default_queue: str = ""
    spans_nodes: bool = True
    trusted_groups: frozenset[str] = frozenset()  # who may run unconfined
    other_nodes: tuple[str, ...] = ()  # that are not ours to use
    waiting: int = 0  # jobs of ours
    put_off: str = ""  # why it takes no job now
    pilots: tuple[Pilot, ...] = ()

    @property
    def room(self) -> int:
        return 0 if self.put_off else self.settings.max_waiting - self.waiting

    def template_for(self, demand: "Demand") -> Template:
        """A task's own wishes go before its template's, and those before the resource's."""
        own, named = self.settings, self.settings.templates.get(demand.template, Template())
        return Template.model_construct(
            queue=demand.queue or named.queue or own.queue,
            account=demand.account or named.account or own.account,
            wall_time=demand.wall_time or named.wall_time or own.wall_time,
            directives=[*own.directives, *named.directives],
        )

    def trusts(self, person: "Person") -> bool:
        return person.superuser or bool(self.trusted_groups & person.groups)

    def capped(self, queue: str, seconds: float) -> float:
        return min(seconds, self.queues.get(queue or self.default_queue) or inf)


@dataclass(frozen=True)
class Delays:
    """What a resource has been seen to add to a run, in seconds."""

    copy: float = 0
    copy_per_mb: float = 0  # of input
    prompt: float = 0  # in its queue, when it has room
    waits: Sequence[Sequence[float]] = ()  # in its queue, as pairs of cores and seconds

    def wait(self, cores: int) -> float | None:
        """As the jobs of the nearest width have waited."""
        nearest = min(self.waits, key=lambda pair: abs(log(pair[0] / cores)), default=None)
        return nearest[1] if nearest else None


@dataclass(frozen=True)
class Resource:
    name: str
    nodes: tuple[Node, ...]
    installations: tuple[Installation, ...]  # the newest version first
    provider: str = "direct"
    groups: frozenset[str] | None = None  # None for everyone
    trusted_groups: frozenset[str] | None = None  # None when it confines its tasks
    pause: str = ""  # why nothing can start there for now
    inspected: bool = True
    id: int = 0
    remote: bool = False  # its inputs have to be sent
    batch: Batch | None = None
    pilot: str = ""  # set where this stands for one pilot of the resource
    pilot_needs: float = 0  # the time that this pilot must have left
    price: float = 0  # of a core-hour
    delays: Delays = Delays()

    @property
    def key(self) -> str:
        """Whose cores its nodes are."""
        return pilot_key(self.pilot) if self.pilot else self.name

    @property
    def needs_a_job(self) -> bool:
        return self.batch is not None and not self.pilot

    def nodes_of(self, queue: str) -> tuple[Node, ...]:
        """A queue that no node names may lead to any."""
        queue = queue or (self.batch.default_queue if self.batch else "")
        if not any(queue in node.queues for node in self.nodes):
            return self.nodes
        return tuple(node for node in self.nodes if queue in node.queues or not node.queues)

    @cached_property
    def node_named(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def clear_seconds(self) -> float:
        return min((node.clear_seconds for node in self.nodes), default=inf)

    @cached_property
    def capacity(self) -> int:
        return 0 if self.pause else sum(node.cores for node in self.nodes if node.in_service)

    def serving(self, nodes: Sequence[Node]) -> Sequence[Node]:
        """Those of some of its nodes that are in service."""
        if id(nodes) not in self.memo:  # keeping them keeps their id from being used again
            self.memo[id(nodes)] = nodes, [node for node in nodes if node.in_service]
        found: Sequence[Node] = self.memo[id(nodes)][1]
        return found

    @cached_property
    def memo(self) -> dict[Any, Any]:
        """What has been worked out about its nodes, for the many tasks that ask the same."""
        return {}


@dataclass(frozen=True)
class Limit:
    package: str  # "" for the default rows
    software: frozenset[str]
    max_cores: int
    max_nodes: int
    label: str


Formula = Callable[[Mapping[str, Any]], float | None]  # seconds, from a task's variables


@dataclass(frozen=True)
class Rule:
    name: str
    package: str = ""
    methods: frozenset[str] = frozenset()
    fact: str = ""  # "parameter=value"
    resource: str = ""
    provider: str = ""
    software: frozenset[str] = frozenset()
    ban: bool = False
    cores: int | None = None
    all_free_cores: bool = False
    min_cores: int = 1
    seconds: Formula | None = None


@dataclass(frozen=True)
class Site:
    resources: tuple[Resource, ...]
    limits: Mapping[str, tuple[Limit, ...]] = field(default_factory=dict)  # by package
    rules: tuple[Rule, ...] = ()  # in their order
    seats: Mapping[str, int] = field(default_factory=dict)  # of licences, by package
    fitted: Mapping[str, str] = field(default_factory=dict)  # when each package's model was

    @cached_property
    def capacity(self) -> int:
        return max(sum(resource.capacity for resource in self.resources), 1)


@dataclass(frozen=True)
class Team:
    """The group toward whose fair share a task counts."""

    id: int
    name: str = ""
    weight: float = 1
    max_cores: int | None = None


@dataclass(frozen=True)
class Person:
    id: int
    superuser: bool = False
    groups: frozenset[str] = frozenset()
    weight: float = 1
    max_cores: int | None = None
    team: Team | None = None

    @property
    def caps(self) -> list[tuple[str, int | None]]:
        """The most cores to be held at one time, and by whom."""
        of_team = [(f"the group {self.team.name}", self.team.max_cores)] if self.team else []
        return [("its owner", self.max_cores), *of_team]

    @property
    def cap(self) -> int | None:
        """The lowest of them."""
        return min((cap for _, cap in self.caps if cap), default=None)


@dataclass(frozen=True)
class Demand:
    """All that placement needs to know of a task. Tasks with equal demands are alike."""

    package: str
    method: str = ""
    version: str = ""
    facts: tuple[str, ...] = ()  # the parameter values that some launch rule tests
    min_cores: int = 1
    max_cores: int | None = None
    nodes: int | None = None
    one_node: bool = False
    memory_mb: int = 0
    memory_mb_per_core: int = 0
    gpus: int = 0
    resource: str = ""
    exclusive: bool = False
    use_nodes: tuple[str, ...] = ()
    avoid_nodes: tuple[str, ...] = ()
    ranks: bool = False
    wall_time: float | None = None
    queue: str = ""
    account: str = ""
    template: str = ""
    alone: bool = False  # it shares no pilot
    shunned: tuple[str, ...] = ()  # where it has failed, each as resource/node
    project: int = 0
    preemptible: bool = False
    deadline: float | None = None  # of an urgent task, as a moment

    def takes(self, version: str) -> bool:
        return self.version in ("", version or UNNUMBERED)

    def undated(self) -> "Demand":
        """A deadline changes a task's turn, but not where it can run."""
        return self if self.deadline is None else replace(self, deadline=None)

    def relaxations(self) -> Iterator[tuple[str, "Demand"]]:
        """This demand without each of its wishes, by the task's field that states it."""
        yield "cores", replace(self, min_cores=1)
        yield "nodes", replace(self, nodes=None)
        yield "memory_mb", replace(self, memory_mb=0, memory_mb_per_core=0)
        yield "gpus", replace(self, gpus=0)
        yield "version", replace(self, version="")
        yield "wall_time", replace(self, wall_time=None)
        yield "options.queue", replace(self, queue="")
        yield "options.template", replace(self, template="")
        yield "options", replace(self, use_nodes=(), avoid_nodes=())
        yield "resource", replace(self, resource="")
        yield "project", replace(self, project=0)


class Way(NamedTuple):
    """All that a task's run time depends on, besides the task."""

    resource: str
    cores: int
    nodes: int = 1
    rule: Rule | None = None


Timing = Callable[[Sequence[Way]], Sequence[Estimate | None]]


@dataclass(frozen=True)
class Lane:
    """Like tasks of one person, oldest first. Only as many are read as are placed."""

    id: int
    demand: Demand
    person: Person
    tasks: Iterable[int]
    priority: int = 0  # the highest goes first
    waiting_since: float = 0.0  # of its first task
    recent_seconds: float | None = None  # what they take, while they keep finishing
    usual_seconds: float | None = None  # what the last ones took, whenever that was
    count: Callable[[], int] = int
    packable: bool = True
    served_at: float = -inf  # when one of its tasks last went
    estimate: Estimate | None = None  # on their least cores; it sets their place in the queue
    timing: Timing | None = None
    input_mb: float = 0
    urgent: bool = False
    not_before: float = -inf  # only an urgent lane is shown to the planner before its time
    workflow: int = 0
    after_seconds: float = 0  # the longest path through the steps that wait for it
