"""The runner's own folder. No task can read or write it, apart from its folder in `attempts/`."""

from __future__ import annotations

import fcntl
import os


class Home:
    def __init__(self, path: str) -> None:
        self.path = os.path.realpath(path)
        self.key = f"{self.path}/key"
        self.journal = f"{self.path}/journal"
        self.lock = f"{self.path}/lock"
        self.log = f"{self.path}/log"
        self.trash = f"{self.path}/trash"
        self.keepers = f"{self.path}/keepers"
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


def write_durably(path: str, data: bytes) -> None:
    """Replace a file, so that a crash leaves the old bytes or the new."""
    with open(f"{path}.new", "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.new", path)
    sync_folder(os.path.dirname(path))


def sync_folder(path: str) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
