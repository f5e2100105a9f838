"""What a server and a runner say to each other: one JSON line each way, then the stream closes.

A request is `{build, key, fence, call, ...}`, where `build` names the zipapp and so versions the
protocol. An answer is a result or `{error}`. A poll lists everything that the runner holds,
so no answer depends on an earlier one having arrived.
"""

from __future__ import annotations

import json
import signal
from collections.abc import Sequence
from typing import IO, Any, TypedDict

# Outputs up to this size in all travel inside the exit record.
INLINE_BYTES = 8192
PROGRAM = ".program"  # a link in a task's folder, to that of its own program
COMMAND_SECONDS = 60  # for a batch system's command
LINE_IDLE_SECONDS = 150  # after which a gateway leaves
GREETING = b"jobferry gateway\n"  # a shell's start-up files may print before it
# What batch systems send when a job is about to end.
ENDING_SIGNALS = (signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU)


class Stale(Exception):
    """A pass with a higher fencing number, which is the argument, has been here."""


class Hold(TypedDict):
    """An amount of one node."""

    node: str
    cores: int
    memory_mb: int
    gpus: int


class Command(TypedDict):
    argv: list[str]
    stdin: str | None


class Input(TypedDict, total=False):
    """A file to put at `path`: a copy of `source`, or `data` in base64."""

    path: str
    source: str
    data: str
    zipped: bool  # then it is unpacked, and `path` means nothing
    program: str  # a folder to keep it in for all attempts; `path` is its name there


class Harvest(TypedDict):
    """Which files in a folder are outputs."""

    inputs: list[str]  # one that ends in a slash is a folder of them
    stamp: int  # the modification time given to inputs, to tell the untouched ones
    keep: list[str]
    discard: list[str]
    needed: list[str]


class Checkpoint(TypedDict):
    """How a program is told to save its state, and how long it gets for that."""

    signal: str
    seconds: float


class Offer(TypedDict):
    name: str
    rank: list[int]  # the lowest starts first
    holds: list[Hold]
    commands: list[Command]
    env: dict[str, str]
    inputs: list[Input]
    harvest: Harvest
    wall_time: float | None
    memory_mb: int
    large_stack: bool
    checkpoint: Checkpoint | None
    programs: list[str]  # their installations may be read
    readable: list[str]
    kin: str | None  # attempts of one kin may use one folder in turn
    trusted: bool  # it may start without the protections that the site requires
    job: str  # whose runner is to take it, on a batch system
    packed: bool  # it shares that job
    seconds: float  # it starts in no job that has less left


class Site(TypedDict):
    """What holds for every attempt on a resource."""

    nodes: list[Hold]
    confine: bool
    require: list[str]  # protections without which nothing may start
    readable: list[str]
    writable: list[str]
    hidden: list[str]
    scratch: str  # a folder on the node's own disk to work in, or ""


class Terms(TypedDict):
    """What the runner of a job is told before it starts."""

    size: Hold  # of its first node
    wall_time: float | None
    idle_seconds: float | None  # it leaves after so long without work
    spread: bool  # its attempt starts ranks through the batch system
    variables: list[str]  # patterns for the job's variables that its attempts get
    host_file: str  # the variable that names a file with the job's nodes


class Record(TypedDict, total=False):
    """How an attempt started and ended. Moments are on the runner's clock."""

    started: float
    waited: float
    first_core: int
    ended: float
    outcome: str
    code: str
    detail: str
    exit_code: int
    staging: float
    seconds: float
    cpu_seconds: float
    peak_mb: int
    files: dict[str, str]  # every output in base64, when they are few and small
    outputs: list[
        int
    ]  # otherwise their number and bytes, which a shared folder may be slow to show


def encode(message: Any) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def write_message(stream: IO[bytes], head: dict[str, Any], blobs: Sequence[bytes] = ()) -> None:
    """Between a server and a gateway, a line may be followed by the bytes of files."""
    stream.write(encode({**head, "sizes": [len(blob) for blob in blobs]}))
    stream.writelines(blobs)
    stream.flush()


def read_message(stream: IO[bytes]) -> tuple[dict[str, Any], list[bytes]]:
    """Raises EOFError unless it is whole."""
    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    head = json.loads(line)
    sizes = head.pop("sizes")
    blobs = [stream.read(size) for size in sizes]
    if sum(map(len, blobs)) < sum(sizes):
        raise EOFError
    return head, blobs


def copy_back_seconds(wall_time: float) -> float:
    """The last part of a job's time, which is kept for bringing outputs back from scratch."""
    return min(wall_time / 10, 300)


def saving_seconds(checkpoint: Checkpoint | None, wall_time: float | None) -> float:
    """The last part of an attempt's time, which is kept for writing a checkpoint."""
    return min(checkpoint["seconds"], (wall_time or float("inf")) / 4) if checkpoint else 0
