"""What the planner is told: the resources, the lab's limits and rules, and what a task asks for."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property


@dataclass(frozen=True)
class Node:
    name: str
    cores: int
    memory_mb: int = 0  # 0 when it is not known
    gpus: int = 0
    software: frozenset[str] = frozenset()
    available: bool = True


@dataclass(frozen=True)
class Installation:
    id: int
    package: str  # in lower case, as all package names here
    version: str = ""
    nodes: frozenset[str] = frozenset()  # empty for all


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

    @cached_property
    def node_named(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}


@dataclass(frozen=True)
class Limit:
    package: str  # "" for the default rows
    software: frozenset[str]
    max_cores: int
    max_nodes: int
    label: str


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
    seconds: Callable[[int, int], float | None] | None = None  # from cores and nodes


@dataclass(frozen=True)
class Site:
    resources: tuple[Resource, ...]
    limits: Mapping[str, tuple[Limit, ...]] = field(default_factory=dict)  # by package
    rules: tuple[Rule, ...] = ()  # in their order


@dataclass(frozen=True)
class Person:
    id: int
    superuser: bool = False
    groups: frozenset[str] = frozenset()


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

    def relaxations(self) -> Iterator[tuple[str, "Demand"]]:
        """This demand without each of its wishes, by the task's field that states it."""
        yield "cores", replace(self, min_cores=1)
        yield "nodes", replace(self, nodes=None)
        yield "memory_mb", replace(self, memory_mb=0, memory_mb_per_core=0)
        yield "gpus", replace(self, gpus=0)
        yield "version", replace(self, version="")
        yield "options", replace(self, use_nodes=(), avoid_nodes=())
        yield "resource", replace(self, resource="")
