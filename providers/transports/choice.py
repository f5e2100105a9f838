"""The transport that fits a resource."""

import os
import subprocess
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from providers import bundle
from providers.interface import LOOK, Context, Settings
from providers.transports import opening
from providers.transports.here import Here
from providers.transports.line import SILENCE_SECONDS, Line

REMOTE_WORKDIR = "~/.local/share/jobferry/runners"
PAGE_SECONDS = 10.0  # a person is waiting
# A local batch system's commands get these of the server's variables, and none of its secrets.
_KEPT = (
    *("PATH", "HOME", "USER", "LOGNAME", "LANG", "LD_LIBRARY_PATH", "KRB5CCNAME", "MODULE*"),
    *("SLURM_CONF*", "SGE_*", "PBS_*", "CONDOR_CONFIG"),
)


class Transport(Protocol):
    """Calls a gateway. What fails there raises OSError; a failure on the way, ProviderError."""

    def facts(self) -> dict[str, str]: ...

    def call(
        self, call: str, /, seconds: float = 0, blobs: Sequence[bytes] = (), **given: Any
    ) -> Any: ...

    def open(self, place: str, path: str) -> BinaryIO: ...


def transport_for(context: Context, settings: Settings, needs_shell: bool) -> Transport:
    local = context.data / "runners"
    home = str(Path(context.workdir or (REMOTE_WORKDIR if context.ssh else local), context.key))
    if not (context.ssh or needs_shell):
        return Here(home, local)
    python = settings.python or ("python3" if context.ssh else sys.executable)
    return Line(
        context.data / "lines" / f"{context.key}-{context.line}",
        context.ssh.open if context.ssh else lambda: None,
        partial(context.ssh.channel, opening.COMMAND.format("-l")) if context.ssh else _in_a_shell,
        partial(opening.message, home, settings.setup, python),
        [home, settings.setup, python, bundle.name(), context.ssh and context.ssh.settings],
        PAGE_SECONDS if context.line == LOOK else SILENCE_SECONDS,
    )


def _in_a_shell(**options: Any) -> "subprocess.Popen[bytes]":
    env = {k: v for k, v in os.environ.items() if any(fnmatchcase(k, kept) for kept in _KEPT)}
    return subprocess.Popen(opening.COMMAND.format(""), shell=True, env=env, cwd="/", **options)
