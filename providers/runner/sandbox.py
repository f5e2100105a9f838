"""Confinement on Linux: Landlock for reading, signals and sockets; mounts for the rest.

Both are entered by one thread, so the keeper stays free and needs no fork of its own.
"""

from __future__ import annotations

import os
from contextlib import ExitStack

from . import grants, linux
from .protocol import Offer, Site

PROTECTIONS = ("files", "mounts", "signals", "sockets")

_READ = 0b1101  # execute, read a file, list a folder
_FILE_RIGHTS = 0b111 | 0b111 << 14  # those that a rule on a single file may carry
_RIGHTS_SINCE_ABI = {1: 13, 2: 14, 3: 15, 5: 16, 9: 17}
_SCOPES = 0b11  # abstract sockets and signals
SHARED_MEMORY = "/dev/shm"


def enter_user_namespace() -> None:
    """Gain the right to mount, under the same ids. The process must have one thread."""
    user, group = os.geteuid(), os.getegid()
    if user == 0:
        return
    linux.unshare(linux.CLONE_NEWUSER)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


def _can_mount() -> bool:
    child = os.fork()
    if child == 0:
        try:
            enter_user_namespace()
            linux.unshare(linux.CLONE_NEWNS | linux.CLONE_NEWIPC)
            linux.freeze_mounts()
            linux.mount_tmpfs(SHARED_MEMORY)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def protections() -> list[str]:
    """Those of PROTECTIONS that this machine really gives."""
    abi = linux.landlock_abi()
    mounts = abi > 0 and _can_mount()
    # Before version 3, Landlock lets a task truncate any file that it can name.
    has = {"files": abi >= 3 or mounts, "mounts": mounts, "signals": abi >= 6, "sockets": abi >= 9}
    return [name for name in PROTECTIONS if has[name]]


class Sandbox:
    """What the attempts of one installation may touch, besides their own folders."""

    def __init__(self, offer: Offer, site: Site, mounts: bool, gpus: bool) -> None:
        abi = linux.landlock_abi()
        self.all_rights = (1 << max(n for v, n in _RIGHTS_SINCE_ABI.items() if v <= abi)) - 1
        self.scopes = _SCOPES if abi >= 6 else 0
        self.mounts = mounts
        self.hidden = grants.existing(site["hidden"])
        readable = [*grants.SYSTEM, *site["readable"], *offer["readable"]]
        for program in offer["programs"]:
            readable += grants.installation(program, offer["env"]["PATH"])
        self.readable = self._granted(readable)
        self.writable = self._granted([*site["writable"], *(grants.gpu_paths() if gpus else [])])

    def _granted(self, paths: list[str]) -> list[str]:
        found = [path for path in grants.existing(paths) if path not in self.hidden]
        if self.mounts:
            return found
        return [part for path in found for part in grants.around(path, self.hidden)]

    def enter(self, folder: str) -> None:
        """Confine the calling thread, for good, to these paths and `folder`."""
        writable = [*self.writable, folder]
        if self.mounts:
            self._mount(writable)
            writable.append(SHARED_MEMORY)
        elif not any(grants.inside(path, SHARED_MEMORY) for path in self.hidden):
            writable.append(SHARED_MEMORY)
        ruleset = linux.landlock_ruleset(self.all_rights, self.scopes)
        try:
            for path in self.readable:
                _allow(ruleset, path, _READ)
            for path in writable + grants.DEVICES:
                _allow(ruleset, path, self.all_rights)
            linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
            linux.landlock_restrict(ruleset)
        finally:
            os.close(ruleset)
        linux.drop_capabilities()

    def _mount(self, writable: list[str]) -> None:
        """Landlock does not stop `chmod` or `stat`: a read-only view without the secrets does."""
        linux.unshare(linux.CLONE_NEWNS | linux.CLONE_NEWIPC)
        linux.freeze_mounts()
        covered = [SHARED_MEMORY, *self.hidden]
        shown = [p for p in self.readable if any(grants.inside(p, cover) for cover in covered)]
        with ExitStack() as stack:
            sources = {}
            for path in shown + writable:
                sources[path] = os.open(path, os.O_PATH)
                stack.callback(os.close, sources[path])
            # From the outside in, so that a mount never buries one that was made inside it.
            for path in sorted({*covered, *sources}):
                if path not in sources and os.path.isfile(path):
                    linux.bind(os.devnull, path)
                    continue
                if path not in sources:
                    os.makedirs(path, exist_ok=True)
                    linux.mount_tmpfs(path)
                    continue
                source = f"/proc/self/fd/{sources[path]}"
                if not os.path.exists(path):
                    _make_mount_point(path, os.path.isdir(source))
                linux.bind(source, path)
                if path in writable:
                    linux.thaw_mount(path)


def _make_mount_point(path: str, is_folder: bool) -> None:
    os.makedirs(path if is_folder else os.path.dirname(path), exist_ok=True)
    if not is_folder:
        open(path, "x").close()


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except FileNotFoundError:
        return
    try:
        file_only = not os.path.isdir(path)
        linux.landlock_allow(ruleset, descriptor, rights & _FILE_RIGHTS if file_only else rights)
    finally:
        os.close(descriptor)
