"""The inputs that a resource has been sent, each under its checksum."""

from __future__ import annotations

import errno
import os
import shutil
import time
from contextlib import suppress

from .folder import checksum
from .home import lack_of_room, sync_folder

UNUSED_SECONDS = 86400


class Stock:
    def __init__(self, home: str) -> None:
        self.path = f"{home}/inputs"

    def lacking(self, names: list[str]) -> dict[str, int]:
        """Those that are not here, each with the number of its bytes that are."""
        lacking = {}
        for name in names:
            try:
                os.utime(f"{self.path}/{name}")
            except FileNotFoundError:
                lacking[name] = 0
                with suppress(FileNotFoundError):
                    lacking[name] = os.path.getsize(f"{self.path}/{name}.part")
        return lacking

    def put(self, pieces: list[tuple[str, int, int]], blobs: list[bytes]) -> None:
        """Each piece is a name, an offset and the file's size. A whole file is checked."""
        os.makedirs(self.path, 0o700, exist_ok=True)
        for index, (name, offset, size) in enumerate(pieces):
            draft = f"{self.path}/{name}.part"
            try:
                # It is copied once more, into the task's folder.
                if full := lack_of_room(self.path, 2 * size - offset):
                    raise OSError(errno.ENOSPC, full)
                with open(draft, "a+b") as file:
                    file.truncate(offset)
                    file.write(blobs[index])
                    if offset + len(blobs[index]) < size:
                        continue
                    file.flush()
                    os.fsync(file.fileno())
                    file.seek(0)
                    if checksum(file) != name:
                        raise OSError(errno.EIO, "the copy differed from the original")
                os.rename(draft, f"{self.path}/{name}")
            except OSError:
                with suppress(OSError):
                    os.unlink(draft)
                raise
        sync_folder(self.path)

    def prune(self, keep: list[str]) -> int:
        """Remove what no task has asked for in a day. Gives the number of files that stay."""
        kept, left = set(keep), 0
        with suppress(FileNotFoundError):
            for entry in list(os.scandir(self.path)):
                fresh = time.time() - entry.stat().st_mtime < UNUSED_SECONDS
                if fresh or entry.name.partition("-")[0] in kept:
                    left += 1
                elif entry.is_dir():  # an own program, which must never be seen in part
                    os.rename(entry.path, f"{self.path}/old{entry.name}")
                    shutil.rmtree(f"{self.path}/old{entry.name}")
                else:
                    os.unlink(entry.path)
        return left
