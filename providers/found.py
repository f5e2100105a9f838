"""What a resource has: its nodes, its queues, and the jobs in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal


@dataclass(frozen=True)
class FoundNode:
    name: str
    cores: int
    memory_mb: int = 0  # 0 when it is not known
    gpus: int = 0
    software: Sequence[str] = ()  # its operating system and its features
    sockets: int = 1
    rack: str = ""
    queues: Sequence[str] = ()
    # `down` takes no jobs now. `unknown` could not be read, and counts as having no free cores.
    state: Literal["up", "down", "unknown"] = "up"
    raw_state: str = ""  # in the system's own words, with its reason
    used_cores: int = 0  # by all jobs of a batch system; on a workstation, by others' programs


@dataclass(frozen=True)
class Inspection:
    nodes: Sequence[FoundNode]
    protections: Sequence[str] = ()
    queues: Mapping[str, float | None] = field(default_factory=dict)  # each one's longest wall time
    default_queue: str = ""
    flavour: str = ""  # what a dialect must remember of this site, such as "torque"


# `refused` is a request that the site can never grant, and `cancelled` came from outside.
Fate = Literal[
    "succeeded",
    "failed",
    "wall_time",
    "out_of_memory",
    "preempted",
    "node_failure",
    "held",
    "cancelled",
    "refused",
]


@dataclass(frozen=True)
class FoundJob:
    id: str
    name: str
    # `ended` only once its processes are gone. A state that we do not know is `unknown`: alive.
    state: Literal["waiting", "running", "ended", "unknown"]
    raw_state: str = ""
    # Why it ended, if the system says. On a job that has not ended: why it has to be removed.
    fate: Fate | None = None
    reason: str = ""  # the system's own words on why it waits or ended
    owner: str = ""
    queue: str = ""
    cores: int = 0
    nodes: Sequence[str] = ()
    wall_time: float | None = None  # the limit in force, in seconds
    submitted_at: datetime | None = None  # these three are aware
    started_at: datetime | None = None
    ended_at: datetime | None = None
