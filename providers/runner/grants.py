"""Which paths a confined task may read and write."""

from __future__ import annotations

import glob
import os
import pwd
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress

SYSTEM = [
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/proc", "/sys", "/nix/store"),
    *("/etc/resolv.conf", "/var/cache/fontconfig"),  # the first is often a link into /run
]
DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"]
SHARED_FOLDERS = ("/tmp", "/var/tmp", "/home", "/opt", "/srv", "/mnt", "/scratch", "/var")


def gpu_paths() -> list[str]:
    # CUDA names its threads by writing under /proc.
    return [*glob.glob("/dev/nvidia*"), "/dev/dri", "/dev/kfd", "/proc"]


def inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def existing(paths: Iterable[str]) -> list[str]:
    """The real paths that exist, outermost first, without those inside another."""
    found: list[str] = []
    for path in sorted({os.path.realpath(path) for path in paths}):
        if os.path.exists(path) and not any(inside(path, outer) for outer in found):
            found.append(path)
    return found


def _too_wide(folder: str) -> bool:
    """Whether a folder holds much besides one installation, as a home folder does."""
    homes = [os.path.expanduser("~")]
    with suppress(KeyError):
        homes.append(pwd.getpwuid(os.getuid()).pw_dir)
    wide = [*SHARED_FOLDERS, *homes, *(f"{home}/.local" for home in homes)]
    real = os.path.realpath(folder)
    return os.path.dirname(real) == "/home" or any(
        inside(os.path.realpath(each), real) for each in wide
    )


def installation(program: str, search_path: str, depth: int = 0) -> Iterator[str]:
    """The paths that make up a program: its prefix, and that of the interpreter that it names."""
    found = shutil.which(program, path=search_path)
    if found is None or not os.path.isabs(found):
        return
    for path in (found, os.path.realpath(found)):
        folder = os.path.dirname(path)
        prefix = os.path.dirname(folder) if os.path.basename(folder) == "bin" else folder
        if not _too_wide(prefix):
            yield prefix
        elif prefix != folder:
            yield from (folder, f"{prefix}/lib")
        else:
            yield path
    with suppress(OSError), open(found, "rb") as file:
        first = file.readline(512)
        if first.startswith(b"#!") and depth < 2:
            for word in os.fsdecode(first[2:]).split()[:2]:
                yield from installation(word, search_path, depth + 1)


def around(path: str, hidden: list[str]) -> Iterator[str]:
    """The path or, where it holds a hidden folder, all that lies beside that folder."""
    if not any(inside(secret, path) for secret in hidden):
        yield path
    elif path not in hidden:
        for entry in os.scandir(path):
            if not entry.is_symlink():
                yield from around(entry.path, hidden)
