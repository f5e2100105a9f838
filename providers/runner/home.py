"""The runner's own folder. No task can read or write it, apart from its folder in `attempts/`."""

from __future__ import annotations

import errno
import fcntl
import os

LEAST_FREE_BYTES = 16 << 20
# Folders that a task closed to its owner need the second try.
REMOVE = 'rm -rf -- "$@" 2>/dev/null || { chmod -R u+rwx -- "$@"; rm -rf -- "$@"; }'


class Home:
    def __init__(self, path: str, keepers: str = "") -> None:
        self.path = os.path.realpath(path)
        self.key = f"{self.path}/key"
        self.journal = f"{self.path}/journal"
        self.lock = f"{self.path}/lock"
        self.log = f"{self.path}/log"
        self.trash = f"{self.path}/trash"
        self.keepers = keepers or f"{self.path}/keepers"
        self.notes = f"{self.path}/notes"

    def make(self) -> None:
        for name in ("attempts", "keepers", "notes", "trash"):
            os.makedirs(f"{self.path}/{name}", 0o700, exist_ok=True)

    def attempt(self, name: str) -> str:
        return f"{self.path}/attempts/{name}"

    def cancel_note(self, name: str) -> str:
        """Asks whichever keeper has the attempt to end it."""
        return f"{self.notes}/{name}.cancel"

    def exit_note(self, name: str) -> str:
        """The exit record of a keeper whose runner was gone."""
        return f"{self.notes}/{name}.exit"

    def keeper_lock(self, keeper: str) -> str:
        return f"{self.keepers}/{keeper}"


def take_lock(path: str) -> int | None:
    """A descriptor that holds the file's lock, or None while a living process holds it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def lack_of_room(path: str, size: int = 0) -> str:
    disk = os.statvfs(path)
    full = disk.f_bavail * disk.f_frsize < LEAST_FREE_BYTES + size or (
        disk.f_files and disk.f_favail < 16
    )
    return os.strerror(errno.ENOSPC) if full else ""


def empty_trash(path: str) -> int:
    """Start to remove what a folder holds. Gives the id of that process, or 0."""
    trash = [f"{path}/{name}" for name in os.listdir(path)[:1000]]
    quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in range(3)]
    argv = ["sh", "-c", REMOVE, "sh", *trash]
    return os.posix_spawn("/bin/sh", argv, os.environ, file_actions=quiet) if trash else 0


def write_whole(path: str, data: bytes, sync: bool = False) -> None:
    """Replace a file, so that a reader sees the old bytes or the new."""
    with open(f"{path}.new", "wb") as file:
        file.write(data)
        if sync:
            file.flush()
            os.fsync(file.fileno())
    os.replace(f"{path}.new", path)


def write_durably(path: str, data: bytes) -> None:
    """Replace a file, so that a crash leaves the old bytes or the new."""
    write_whole(path, data, sync=True)
    sync_folder(os.path.dirname(path))


def sync_folder(path: str) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
