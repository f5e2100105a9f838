"""An attempt that works on its node's own disk, while its folder shows its logs and outputs."""

from __future__ import annotations

import errno
import os
import shutil
from contextlib import suppress

from . import folder
from .protocol import Harvest


class Unusable(OSError):
    """Its words name no path, since users read them."""


def make_root(path: str) -> str:
    """Our folder on the scratch disk, where other accounts may write too."""
    path = os.path.expandvars(path)
    try:
        _prepare(path)
        with suppress(FileExistsError):
            os.mkdir(path, 0o700)
        _check_owner(path)
    except OSError as error:
        raise Unusable(error.errno, error.strerror) from None
    return os.path.realpath(path)


def problem(path: str) -> str:
    """Why `make_root` would fail, as far as that shows without leaving a folder of ours."""
    path = os.path.expandvars(path)
    try:
        _prepare(path)
        if os.path.lexists(path):
            _check_owner(path)
        elif not os.access(os.path.dirname(path), os.W_OK | os.X_OK):
            return "it cannot be written"
    except OSError as error:
        return error.strerror or "it cannot be made"
    return ""


def _prepare(path: str) -> None:
    if "$" in path:
        raise OSError(errno.ENOENT, "it names a variable that is not set")
    os.makedirs(os.path.dirname(path), exist_ok=True)


def _check_owner(path: str) -> None:
    if os.lstat(path).st_uid != os.getuid():
        raise OSError(errno.EPERM, "it belongs to another account")


def copy_logs(scratch: str, home: str) -> None:
    """Append what is new."""
    os.makedirs(home, 0o700, exist_ok=True)
    for name in folder.LOGS:
        target = open(f"{home}/{name}", "ab")  # noqa: SIM115
        with target, suppress(FileNotFoundError), folder.read_output(scratch, name) as source:
            source.seek(target.tell())
            shutil.copyfileobj(source, target)


def copy_outputs(scratch: str, home: str, harvest: Harvest) -> None:
    """The logs first: the job may be cut off."""
    copy_logs(scratch, home)
    for path, _ in folder.outputs(scratch, harvest):
        if path not in folder.LOGS:
            os.makedirs(os.path.dirname(f"{home}/{path}"), exist_ok=True)
            with (
                folder.read_output(scratch, path) as source,
                open(f"{home}/{path}", "wb") as target,
            ):
                shutil.copyfileobj(source, target)
