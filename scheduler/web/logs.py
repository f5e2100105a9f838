"""What an attempt has written: its files, and the end of each log whatever its size."""

import os
from contextlib import suppress
from dataclasses import dataclass

from providers.interface import ProviderError
from providers.runner.folder import LOGS
from scheduler.models import Attempt
from scheduler.storage import outputs

TAIL_BYTES = 64 << 10


@dataclass(frozen=True)
class Tail:
    text: str
    size: int

    @property
    def cut(self) -> bool:
        return self.size > TAIL_BYTES


@dataclass(frozen=True)
class Written:
    tails: dict[str, Tail]
    files: list[tuple[str, int]]
    readable: bool = True


def written(attempt: Attempt | None) -> Written:
    """A page waits for a silent resource once at most, and not at all for a known one."""
    if not outputs.may_keep_waiting(attempt):
        with suppress(ProviderError, FileNotFoundError):  # a log may be removed as we read it
            tails = {name: tail(attempt, name) for name in LOGS}
            return Written(tails, outputs.list_files(attempt))
    return Written(dict.fromkeys(LOGS, Tail("", 0)), [], readable=False)


def tail(attempt: Attempt | None, name: str) -> Tail:
    with outputs.open_file(attempt, name) as stream:
        size = stream.seek(0, os.SEEK_END)
        start = stream.seek(max(size - TAIL_BYTES, 0))
        data = stream.read(size - start)
    if start:
        data = data.partition(b"\n")[2] or data  # begin with a whole line
    return Tail(data.decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}"), size)
