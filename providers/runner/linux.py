"""The Linux system calls that Python does not wrap."""

from __future__ import annotations

import ctypes
import errno
import os
import struct
import sys

PRESENT = sys.platform == "linux"
_libc = ctypes.CDLL(None, use_errno=True)

CLONE_NEWNS, CLONE_NEWIPC, CLONE_NEWUSER = 0x20000, 0x8000000, 0x10000000
PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 4, 36, 38
_MS_NOSUID_NODEV, _MS_BIND, _MS_REC, _MS_SLAVE = 6, 0x1000, 0x4000, 0x80000
_AT_FDCWD, _AT_RECURSIVE, _MOUNT_ATTR_RDONLY = -100, 0x8000, 1

# These calls have the same number on every architecture that we run on.
_MOUNT_SETATTR, _CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 442, 444, 445, 446

_PR_SET_SECCOMP, _X32 = 22, 0x40000000
# The number of prlimit64 on x86-64, i386, arm64, arm, ppc64le and riscv64.
_PRLIMIT = {0xC000003E: 302, 0x40000003: 340, 0xC00000B7: 261, 0x40000028: 369}
_PRLIMIT |= {0xC0000015: 325, 0xC00000F3: 261}


def _checked(result: int, what: str) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), what)
    return result


def _syscall(what: str, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    return _checked(_libc.syscall(*words), what)


def prctl(option: int, value: int) -> None:
    _checked(_libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))), "prctl")


def unshare(flags: int) -> None:
    _checked(_libc.unshare(flags), "unshare")


def drop_capabilities() -> None:
    """Drop all capabilities of the calling thread."""
    header = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0))
    _checked(_libc.capset(header, bytes(24)), "capset")


def mount_tmpfs(path: str) -> None:
    flags = ctypes.c_ulong(_MS_NOSUID_NODEV)
    _checked(_libc.mount(b"tmpfs", os.fsencode(path), b"tmpfs", flags, b"mode=0700"), path)


def bind(source: str, target: str) -> None:
    flags = ctypes.c_ulong(_MS_BIND | _MS_REC)
    _checked(_libc.mount(os.fsencode(source), os.fsencode(target), None, flags, None), target)


def freeze_mounts() -> None:
    """Make every mount of this namespace read-only, and keep later changes inside it."""
    change = struct.pack("4Q", _MOUNT_ATTR_RDONLY, 0, _MS_SLAVE, 0)
    _syscall("/", _MOUNT_SETATTR, _AT_FDCWD, b"/", _AT_RECURSIVE, change, len(change))


def thaw_mount(path: str) -> None:
    change = struct.pack("4Q", 0, _MOUNT_ATTR_RDONLY, 0, 0)
    _syscall(path, _MOUNT_SETATTR, _AT_FDCWD, os.fsencode(path), 0, change, len(change))


def landlock_abi() -> int:
    """The kernel's version of Landlock, or 0 without it."""
    try:
        return _syscall("landlock", _CREATE_RULESET, None, 0, 1) if PRESENT else 0
    except OSError:
        return 0


def landlock_ruleset(rights: int, scopes: int) -> int:
    attributes = struct.pack("3Q", rights, 0, scopes)
    return _syscall("landlock", _CREATE_RULESET, attributes, len(attributes), 0)


def landlock_allow(ruleset: int, descriptor: int, rights: int) -> None:
    _syscall("landlock", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)


def landlock_restrict(ruleset: int) -> None:
    """Restrict the calling thread and all that it starts."""
    _syscall("landlock", _RESTRICT_SELF, ruleset, 0)


def forbid_limits_on_others() -> None:
    """Refuse `prlimit` on another process: a CPU limit kills it, and Landlock does not mind."""
    load, mask, equal, answer = 0x20, 0x54, 0x15, 0x06
    allow, refuse = 0x7FFF0000, 0x50000 | errno.EPERM
    steps = []
    for architecture, call in _PRLIMIT.items():
        steps += [
            *((load, 0, 0, 4), (equal, 0, 11, architecture)),
            *((load, 0, 0, 0), (mask, 0, 0, ~_X32 & 0xFFFFFFFF), (equal, 0, 6, call)),
            *((load, 0, 0, 16), (equal, 4, 0, 0)),  # on itself
            *((load, 0, 0, 32), (equal, 0, 3, 0), (load, 0, 0, 36), (equal, 0, 1, 0)),  # reading
            *((answer, 0, 0, allow), (answer, 0, 0, refuse)),
        ]
    steps.append((answer, 0, 0, allow))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    _checked(_libc.prctl(_PR_SET_SECCOMP, ctypes.c_ulong(2), program), "seccomp")
