"""An attempt that works on its node's own disk, while its folder shows its logs and outputs."""

from __future__ import annotations

import errno
import os
import shutil
from contextlib import suppress

from . import folder
from .protocol import Harvest


def make_root(path: str) -> str:
    """Our folder on the scratch disk, where other accounts may write too."""
    path = os.path.expandvars(path)
    try:
        os.makedirs(os.path.dirname(path) if "$" not in path else "", exist_ok=True)
        with suppress(FileExistsError):
            os.mkdir(path, 0o700)
        if os.lstat(path).st_uid != os.getuid():
            raise OSError(errno.EPERM, "it belongs to another account")
    except OSError as error:
        words = f"the scratch folder {path} cannot be used ({error.strerror})"
        raise OSError(error.errno, words) from None
    return os.path.realpath(path)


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
