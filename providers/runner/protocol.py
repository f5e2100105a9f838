"""What a server and a runner say to each other: one JSON line each way, then the stream closes.

A request is `{build, key, fence, call, ...}`, where `build` names the zipapp and so versions the
protocol. An answer is a result or `{error}`. A poll lists everything that the runner holds,
so no answer depends on an earlier one having arrived.
"""

from __future__ import annotations

import json
from typing import Any, TypedDict

# Outputs up to this size in all travel inside the exit record.
INLINE_BYTES = 8192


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


class Harvest(TypedDict):
    """Which files in a folder are outputs."""

    inputs: list[str]
    stamp: int  # the modification time given to inputs, to tell the untouched ones
    keep: list[str]
    discard: list[str]
    needed: list[str]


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
    programs: list[str]  # their installations may be read
    readable: list[str]
    kin: str | None  # attempts of one kin may use one folder in turn


class Site(TypedDict):
    """What holds for every attempt on a resource."""

    nodes: list[Hold]
    confine: bool
    require: list[str]  # protections without which nothing may start
    readable: list[str]
    writable: list[str]
    hidden: list[str]


class Record(TypedDict, total=False):
    """How an attempt started and ended. Moments are on the runner's clock."""

    started: float
    waited: float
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


def encode(message: Any) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"
