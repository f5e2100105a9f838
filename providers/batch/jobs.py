"""A job of ours: what it is sent with, and what its folder shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from providers.batch.dialect import Request, Submission
from providers.interface import Report
from providers.runner.protocol import Hold, Offer, Record


@dataclass(frozen=True)
class JobOrder:
    request: Request
    size: Hold  # what its runner may hand out
    offers: Sequence[Offer] = ()  # none for a pilot
    idle_seconds: float | None = 0  # None: it stays to the end of its time
    spread: bool = False  # its ranks are started by the batch system, and so are not confined


@dataclass(frozen=True)
class JobView:
    waiting: Sequence[str] = ()
    running: Mapping[str, Record] = field(default_factory=dict)
    ended: Mapping[str, Record] = field(default_factory=dict)
    submission: Submission | None = None  # None: no command was run
    started: bool = False
    claim: str = ""  # "runner", or "server" once it is sealed
    rerun: bool = False  # the batch system started it again
    closing: bool = False  # it takes no more attempts
    left: str = ""  # once its runner has gone in order: "done", "signal" or "wall_time"
    host: str = ""
    nodes: Sequence[tuple[str, int]] = ()  # with its cores on each
    protections: Sequence[str] = ()
    log: str = ""

    @property
    def attempts(self) -> list[str]:
        return [*self.waiting, *self.running, *self.ended]


@dataclass(frozen=True)
class QueueReport(Report):
    jobs: Mapping[str, JobView]
