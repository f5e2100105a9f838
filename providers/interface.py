"""What the cycle asks of a kind of resource. Every call covers a batch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, Protocol

from pydantic import BaseModel, ConfigDict, Field, field_validator

from providers.found import Inspection
from providers.runner.protocol import Harvest, Hold, Offer, Record

if TYPE_CHECKING:
    from providers.transports.ssh import Connection

PIECE_BYTES = 8 << 20  # of files, in one call
MOST_PIECES = 500
LOOK = "look"  # the line that pages and commands share


class ProviderError(Exception):
    """A resource did not answer, or refused. That says nothing about its attempts."""

    def __init__(self, words: str, permanent: bool = False) -> None:
        """`permanent`: trying again cannot help until a person has mended something."""
        super().__init__(words)
        self.permanent = permanent


class Fenced(ProviderError):
    """The resource has heard from a pass with a higher fencing number."""

    def __init__(self, fence: int) -> None:
        super().__init__("a newer pass has taken over")
        self.fence = fence


class Settings(BaseModel):
    """The settings that every kind has."""

    model_config = ConfigDict(extra="forbid")

    confine: bool = Field(True, description="Keep each task to its own folder.")
    readable: list[str] = Field([], description="More paths that tasks may read.")
    writable: list[str] = Field([], description="More paths that tasks may write.")
    scratch: str = Field(
        "", pattern=r"^([/$].*)?$", description="A folder on each node's own disk to work in."
    )
    setup: list[str] = Field([], description="Bash lines, run first on the resource's login.")
    python: str = Field("", description="A Python 3.9 or newer there. Empty: one is looked for.")
    poll_seconds: float = Field(5, ge=0.1, le=3600, description="The time between polls.")
    grace_seconds: float = Field(
        10, ge=0, le=86400, description="How long an attempt may be missing before it is lost."
    )

    @field_validator("readable", "writable")
    @classmethod
    def _absolute(cls, paths: list[str]) -> list[str]:
        for path in paths:
            if not path.startswith("/"):
                raise ValueError(f"{path!r} must be an absolute path")
        return paths


@dataclass(frozen=True)
class Context:
    """What a provider is told about its resource and the server."""

    key: str  # names the resource for life, across renames
    settings: Mapping[str, Any]
    workdir: str
    data: Path  # the server's own folder
    secrets: Sequence[str] = ()  # folders that no task may see
    protections: Sequence[str] = ()  # those that users were promised
    fence: int = 0  # rises with each pass; a resource refuses a lower one
    bell: tuple[str, str] | None = None  # a local named pipe, and the line that asks for a poll
    ssh: "Connection | None" = None
    line: str = LOOK  # callers that name different lines never wait for each other
    flavour: str = ""  # from its last inspection


@dataclass(frozen=True)
class Report:
    """Every attempt that a resource holds, by name."""

    journal: str  # while this stays the same, a name that is absent has never started
    now: float  # the clock that the records use
    problem: str  # why no work can start there now
    waiting: frozenset[str]
    running: Mapping[str, Record]
    ended: Mapping[str, Record]


class Watch(Protocol):
    def inspect(self) -> Inspection: ...


class Submit(Protocol):
    def poll(self) -> Report: ...

    def launch(self, offers: Sequence[Offer], nodes: Sequence[Hold]) -> None:
        """Hand attempts over. A name that the resource already holds is ignored."""

    def withdraw(self, names: Sequence[str]) -> None:
        """Ask for attempts back. A later poll tells which had not started."""

    def cancel(self, names: Sequence[str]) -> None:
        """Ask for attempts to end. A later poll confirms it."""

    def release(self, names: Sequence[str]) -> None:
        """Remove ended attempts and their folders."""


class Files(Protocol):
    """An attempt's address is its name, after that of its job and a slash if it has one."""

    def outputs(self, address: str, harvest: Harvest) -> list[tuple[str, int]]:
        """The path and size of each output that an attempt has written so far."""

    def open(self, address: str, path: str) -> BinaryIO: ...

    def read(self, address: str, pieces: Sequence[tuple[str, int, int]]) -> list[bytes]:
        """Each piece is a path, an offset and a length."""

    def checksums(self, address: str, files: Sequence[tuple[str, int]]) -> list[str]:
        """The SHA-256 of each output, given by path and size."""

    def send(self, files: Iterable[Path]) -> None:
        """Have inputs there, named by their checksums. It goes on where it was cut off."""

    def prune(self, keep: Iterable[str]) -> int:
        """Remove other inputs that are no longer used. Gives the number that stay."""


class Provider(Watch, Submit, Files, Protocol):
    settings_type: ClassVar[type[Settings]]
    has_queue: ClassVar[bool]

    @property
    def settings(self) -> Settings: ...

    def __init__(self, context: Context) -> None: ...
