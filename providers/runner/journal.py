"""The runner's memory across crashes: claims and exit records, one JSON line for each change."""

from __future__ import annotations

import json
import os
import secrets
from contextlib import suppress
from typing import Any

from .home import write_durably
from .protocol import Record, encode

# Lines overwrite blanks that are already on disk, so a sync need not touch the file's metadata.
ROOM_BYTES = 1 << 20
_sync_data = getattr(os, "fdatasync", os.fsync)


class Entries:
    """What a journal says. Its `id` tells whether a name that is absent was never started."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.id = secrets.token_hex(8)
        self.fence = 0
        self.facts: dict[str, Any] = {}  # these two only in a job, which has no other way to tell
        self.offered: set[str] = set()
        self.claims: dict[str, dict[str, Any]] = {}
        self.exits: dict[str, Record] = {}
        with suppress(FileNotFoundError), open(path, "rb") as file:
            for line in file:
                # Only what was never synced can be torn, and nothing has acted on that.
                with suppress(ValueError):
                    self._apply(*json.loads(line))

    def running(self) -> dict[str, Record]:
        return {name: claim["record"] for name, claim in self.claims.items()}

    def _apply(self, kind: str, name: str, value: Any) -> None:
        if kind == "id":
            self.id = value
        elif kind == "fence":
            self.fence = value
        elif kind == "fact":
            self.facts[name] = value
        elif kind == "offered":
            self.offered.update(value)
        elif kind == "claim":
            self.claims[name] = value
        elif kind == "exit":
            self.claims.pop(name, None)
            self.exits[name] = value
        elif kind == "forget":
            self.offered.discard(name)
            self.claims.pop(name, None)
            self.exits.pop(name, None)


class Journal(Entries):
    def __init__(self, path: str, padded: bool = True) -> None:
        """A journal that is read from another machine again and again has no blanks."""
        super().__init__(path)
        self._blanks = ROOM_BYTES if padded else 0
        self._unsynced = False
        self._descriptor: int | None = None
        self._rewrite()

    def note(self, kind: str, name: str, value: Any = None) -> None:
        """Record a change. If the disk refuses it, the next `sync` writes everything anew."""
        self._apply(kind, name, value)
        self._unsynced = True
        if self._descriptor is not None:
            line = encode([kind, name, value])
            self._appended += len(line)
            with suppress(OSError):
                if os.write(self._descriptor, line) == len(line):
                    return
            self._close()

    def sync(self) -> None:
        """Put every change on disk, or raise OSError."""
        if self._descriptor is None or self._appended > ROOM_BYTES:
            self._rewrite()
        elif self._unsynced:
            try:
                _sync_data(self._descriptor)
            except OSError:
                self._close()
                raise
        self._unsynced = False

    def _rewrite(self) -> None:
        self._close()
        lines: list[list[Any]] = [["id", "", self.id], ["fence", "", self.fence]]
        lines += (["fact", name, fact] for name, fact in self.facts.items())
        lines.append(["offered", "", list(self.offered)])
        lines += (["claim", name, claim] for name, claim in self.claims.items())
        lines += (["exit", name, record] for name, record in self.exits.items())
        write_durably(self.path, b"".join(map(encode, lines)) + b" " * self._blanks)
        self._descriptor = os.open(self.path, os.O_WRONLY)
        os.lseek(self._descriptor, -self._blanks, os.SEEK_END)
        self._appended = 0

    def _close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
