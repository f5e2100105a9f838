"""The end of a log, at the same cost whatever its size."""

import os
from dataclasses import dataclass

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


def tail(attempt: Attempt | None, name: str) -> Tail:
    with outputs.open_file(attempt, name) as stream:
        size = stream.seek(0, os.SEEK_END)
        start = stream.seek(max(size - TAIL_BYTES, 0))
        data = stream.read(size - start)
    if start:
        data = data.partition(b"\n")[2] or data  # begin with a whole line
    return Tail(data.decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}"), size)
