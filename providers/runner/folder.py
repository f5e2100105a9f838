"""An attempt's folder: `stdout`, `stderr`, `work/` where the program runs, and `tmp/`."""

from __future__ import annotations

import base64
import errno
import hashlib
import io
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from itertools import islice
from typing import IO, BinaryIO

from .programs import unzip
from .protocol import INLINE_BYTES, PROGRAM, Harvest, Offer

LOGS = ("stdout", "stderr")
WORK = "work/"
MOST_INLINE_FILES = 16


def make(folder: str) -> None:
    for path in (folder, f"{folder}/work", f"{folder}/tmp"):
        os.mkdir(path, 0o700)


def stage(folder: str, offer: Offer) -> None:
    """Put private copies of the inputs in the folder."""
    stamp = offer["harvest"]["stamp"]
    for entry in offer["inputs"]:
        if "program" in entry:
            os.symlink(os.path.realpath(entry["program"]), f"{folder}/{WORK}{PROGRAM}")
            continue
        if entry.get("zipped"):
            for path in unzip(entry["source"], f"{folder}/work"):
                os.utime(path, (stamp, stamp))
            continue
        target = f"{folder}/{WORK}{entry['path']}"
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if "source" in entry:
            shutil.copyfile(entry["source"], target)
        else:
            with open(target, "wb") as file:
                file.write(base64.b64decode(entry["data"]))
        os.utime(target, (stamp, stamp))


def matches(path: str, patterns: list[str]) -> bool:
    """Whether a pattern fits the path, the file's name, or a folder that it is in."""
    parts = path.split("/")
    names = parts + ["/".join(parts[:end]) for end in range(2, len(parts) + 1)]
    return any(fnmatchcase(name, pattern.rstrip("/")) for pattern in patterns for name in names)


def outputs(folder: str, harvest: Harvest) -> Iterator[tuple[str, int]]:
    """The path and size of each log, and of each wanted file that the task wrote."""
    for name in LOGS:
        with _unless_gone():
            status = os.lstat(f"{folder}/{name}")
            if stat.S_ISREG(status.st_mode):
                yield name, status.st_size
    inputs = set(harvest["inputs"])
    for path, status in _files(folder):
        is_input = path in inputs or path[: path.find("/") + 1] in inputs
        if is_input and status.st_mtime == harvest["stamp"]:
            continue
        kept = not harvest["keep"] or matches(path, harvest["keep"])
        if (kept and not matches(path, harvest["discard"])) or matches(path, harvest["needed"]):
            yield WORK + path, status.st_size


def _files(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    work = f"{folder}/work"
    pending = [] if os.path.islink(work) else [""]
    while pending:
        prefix = pending.pop()
        with _unless_gone():
            for entry in list(os.scandir(f"{work}/{prefix}")):
                with _unless_gone():
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{prefix}{entry.name}/")
                        continue
                    if entry.is_symlink():
                        _resolve(folder, WORK + prefix + entry.name)
                    if entry.is_file():
                        yield prefix + entry.name, entry.stat()


@contextmanager
def _unless_gone() -> Iterator[None]:
    """Skip what is not there. Any other error must not pass for an absent output."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG):
            raise


def make_readable(folder: str, seen_as: str | None = None) -> None:
    """Once a task has ended: open what it closed to its owner, and mend its links to `seen_as`."""
    os.chmod(folder, 0o700)
    pending = [folder]
    while pending:
        with _unless_gone():
            for entry in list(os.scandir(pending.pop())):
                mode = entry.stat(follow_symlinks=False).st_mode
                needed = stat.S_IRWXU if stat.S_ISDIR(mode) else stat.S_IRUSR
                if stat.S_ISLNK(mode):
                    target = os.readlink(entry.path)
                    if seen_as and target.startswith(seen_as + "/"):
                        os.unlink(entry.path)
                        os.symlink(folder + target[len(seen_as) :], entry.path)
                elif mode & needed != needed:
                    os.chmod(entry.path, stat.S_IMODE(mode) | needed)
                if stat.S_ISDIR(mode):
                    pending.append(entry.path)


def _resolve(folder: str, path: str) -> list[str]:
    root = os.path.realpath(folder) + "/"
    real = os.path.realpath(root + path)
    if not real.startswith(root):
        raise FileNotFoundError(errno.ENOENT, "The link leaves the task's folder", path)
    return real[len(root) :].split("/")


def read_output(folder: str, path: str) -> BinaryIO:
    """An output, from outside the keeper. A folder of small ones can pass to another attempt."""
    file = _open(folder, path)
    head = file.read(INLINE_BYTES + 1)
    if len(head) > INLINE_BYTES and os.path.exists(folder):
        file.seek(0)
        return file
    file.close()
    os.stat(folder)
    return io.BytesIO(head)


def _open(folder: str, path: str) -> BinaryIO:
    """Open a regular file of the folder. A running task cannot swap in a link that leads out."""
    parts = [path] if path in LOGS else _resolve(folder, path)
    current = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in parts:
            inner = os.open(part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=current)
            os.close(current)
            current = inner
        if not stat.S_ISREG(os.fstat(current).st_mode):
            raise FileNotFoundError(errno.ENOENT, "Not a regular file", path)
    except OSError:
        os.close(current)
        raise
    return open(current, "rb", buffering=0)


def checksum(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while chunk := file.read(1 << 20):
        digest.update(chunk)
    return digest.hexdigest()


def small_outputs(folder: str, harvest: Harvest) -> dict[str, str] | None:
    """Every output in base64, or None when they are too many or too large for an exit record."""
    found = list(islice(outputs(folder, harvest), MOST_INLINE_FILES + 1))
    if len(found) > MOST_INLINE_FILES or sum(size for _, size in found) > INLINE_BYTES:
        return None
    files = {}
    for path, size in found:
        files[path] = ""
        if size:
            with _open(folder, path) as file:
                files[path] = base64.b64encode(file.read(size)).decode()
    return files
