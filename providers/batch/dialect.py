"""What one batch system has to say for itself. It builds commands and reads their answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from providers.batch.settings import BatchSettings
from providers.found import FoundJob, Inspection
from providers.interface import ProviderError


@dataclass(frozen=True)
class Request:
    """What a job asks of the batch system. Its words are checked: see `settings.Word`."""

    name: str  # 15 small letters and digits, a letter first
    cores: Sequence[int]  # on each node
    ranks: bool = False  # each core is an MPI rank; otherwise they are threads of one process
    memory_mb: int = 0  # on each node; 0 leaves it to the site
    gpus: int = 0  # on each node
    wall_time: float | None = None
    queue: str = ""
    account: str = ""
    priority: int = 0  # -1 (low) to 2 (urgent); an ordinary account must be allowed each
    exclusive: bool = False
    # Either both are empty, or together they are all the nodes: any of `use`, none of `avoid`.
    use: Sequence[str] = ()
    avoid: Sequence[str] = ()
    closed: Sequence[str] = ()  # those of `avoid` that it could use, but for a drain or downtime
    # For a system that has to name its nodes: those of `use` that are up and big enough.
    # If there are only as many as it needs, they are in the order of `cores`.
    pins: Sequence[str] = ()
    directives: Sequence[str] = ()  # an admin's own, without the prefix


@dataclass(frozen=True)
class Answer:
    """How a command ended. `code` is None if it was cut off."""

    code: int | None
    out: str = ""
    err: str = ""

    @property
    def words(self) -> str:
        return " ".join((self.err or self.out).split())[-400:] or "it gave no answer"


@dataclass(frozen=True)
class Submission:
    """`later` and `refused` both mean that the job was certainly not taken.

    `later` passes by itself: a submit limit, a stopped queue, a controller that is down.
    `unclear` is all else, such as a time-out: the job is then looked for by its name.
    """

    verdict: Literal["accepted", "later", "refused", "unclear"]
    id: str = ""
    words: str = ""
    about: Literal["queue", "account", ""] = ""  # what was refused, where that is clear


# Runs a command on the login node, with no shell, TZ=UTC and LC_ALL=C, and a time-out.
Run = Callable[[Sequence[str]], Answer]


def output(run: Run, argv: Sequence[str]) -> str:
    """What a command prints, if it succeeds."""
    answer = run(argv)
    if answer.code != 0:
        raise ProviderError(f"{argv[0]} failed: {answer.words}")
    return answer.out


class Dialect(ABC):
    """A listing that cannot be trusted raises ProviderError: an empty one means "no jobs"."""

    settings_type: ClassVar[type[BatchSettings]] = BatchSettings
    environment: ClassVar[Mapping[str, str]] = {}  # for its commands
    # Patterns for the names of a job's variables that its tasks get too.
    variables: ClassVar[Sequence[str]] = ()
    core_counts: ClassVar[Sequence[str]] = ()  # those that, in a pilot, get the task's own cores
    host_file: ClassVar[str] = ""  # the variable that names a file with the job's nodes
    spans_nodes: ClassVar[bool] = True
    knows_all_nodes: ClassVar[bool] = False  # it lists those that are off, and refuses other names

    def __init__(self, settings: BatchSettings, user: str, flavour: str = "") -> None:
        """`user` is our account there. `flavour` is what `inspect` last found."""
        self.settings, self.user, self.flavour = settings, user, flavour

    @abstractmethod
    def script(self, request: Request, start: str, log: str) -> str:
        """A job that runs `/bin/bash START` once, on its first node, and is never rerun or mailed.

        Its stdout and stderr go to `log`. Both paths have only letters, digits and `_.+@/-`.
        """

    @abstractmethod
    def submit_command(self, script: str) -> Sequence[str]:
        """It runs in the folder of the file `script`, which the job's nodes share."""

    @abstractmethod
    def read_submission(self, answer: Answer) -> Submission: ...

    @abstractmethod
    def cancel_command(self, ids: Sequence[str]) -> Sequence[str]:
        """One id that is gone must not spare the others."""

    @abstractmethod
    def jobs(self, run: Run, everyone: bool = False) -> list[FoundJob]:
        """The account's jobs in one command, or everyone's, with whole names and ids."""

    @abstractmethod
    def past_jobs(self, run: Run, ids: Sequence[str], days: int) -> list[FoundJob]:
        """What one command can tell of jobs, at most `days` old, that `jobs` no longer lists.

        A site that keeps no history gives none.
        """

    @abstractmethod
    def inspect(self, run: Run) -> Inspection:
        """The nodes and queues, in a few commands."""

    @abstractmethod
    def allocation(self, variables: Mapping[str, str], host_file: str) -> list[tuple[str, int]]:
        """The nodes of a running job and its cores on each, the first node first. Empty: unknown.

        `host_file` is that file's text.
        """
