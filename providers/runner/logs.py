"""An attempt's stdout and stderr. They pass through pipes: `> /dev/stdout` would empty a file."""

from __future__ import annotations

import os

CHUNK_BYTES = 1 << 16
MOST_CHUNKS = 32  # in one go, which is more than a pipe holds


class Log:
    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._reader, self.writer = os.pipe()
        os.set_blocking(self._reader, False)
        self._written = False

    def fileno(self) -> int:
        return self._reader

    def drain(self) -> None:
        """Move what the pipe holds to the file."""
        for _ in range(MOST_CHUNKS):
            try:
                data = os.read(self._reader, CHUNK_BYTES)
            except BlockingIOError:
                return
            self._written, full = True, len(data) == CHUNK_BYTES
            while data:
                data = data[os.write(self._file, data) :]
            if not full:
                return

    def empty(self) -> None:
        if self._written:
            os.ftruncate(self._file, 0)
            self._written = False

    def close(self) -> None:
        for descriptor in (self._file, self._reader, self.writer):
            os.close(descriptor)
