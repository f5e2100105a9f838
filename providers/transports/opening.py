"""What a new channel is told, so that it becomes a gateway with nothing installed beforehand."""

import base64
import re
import zlib
from collections.abc import Sequence
from typing import Literal

from providers import bundle, shell
from providers.interface import ProviderError
from providers.problems import cannot_write
from providers.runner.protocol import LINE_IDLE_SECONDS

READY = "jobferry: ready"  # the start-up files are through, and cannot swallow what we send
# One line that sh, csh and fish all read alike. The rest comes on stdin, where `ps` cannot see it.
COMMAND = (
    "exec sh -c 'exec bash {} -c \"$1\" 8<&0 </dev/null' sh "
    f"'echo; echo {READY}; echo {READY} >&2; "
    f'read -r -t {LINE_IDLE_SECONDS} -d "" _script <&8 && eval "$_script"\''
)
# What ssh says when its master has gone. It names a host that does not exist.
_OF_SSH = r"UNKNOWN port 65535|^(mux_client|muxclient|Control socket|\w+_exchange_identification)"
STUCK = (
    "its login did not get through the account's start-up files, such as ~/.bashrc; an admin "
    "must see that they neither wait for input nor start another shell, and that bash is there"
)
CANNOT_WRITE = "jobferry: cannot write"

_LOADER = f"""
import base64, os, sys, zlib
home, name = os.path.expanduser(sys.argv[1]), sys.argv[2]
app, content = home + "/" + name, zlib.decompress(base64.b64decode(sys.stdin.readline()))
try:
    os.makedirs(home, 0o700, exist_ok=True)
    if not os.path.exists(app) or open(app, "rb").read() != content:
        with open(app + str(os.getpid()), "wb") as draft:
            draft.write(content)
        os.replace(draft.name, app)
except OSError as error:
    for remove, path in (os.unlink, app + str(os.getpid())), (os.rmdir, home):
        try:
            remove(path)
        except OSError:
            pass
    sys.exit("{CANNOT_WRITE} " + os.path.dirname(home) + ": " + error.strerror)
os.chdir(home)
os.execv(sys.executable, [sys.executable, "-I", "-S", app, "gateway", home])
"""


class NotOpened(ProviderError):
    """A person has to mend the setting `about`."""

    def __init__(self, about: Literal["setup", "python", "workdir"], words: str) -> None:
        super().__init__(words, permanent=True)
        self.about = about


def message(home: str, setup: Sequence[str], python: str) -> bytes:
    """Set-up lines get no stdin: ours carries the zipapp and the requests."""
    loader = shell.run_python(python, ["-c", _LOADER, home, bundle.name()])
    script = f"exec 9>&1 >&2\n{shell.set_up(setup)}\nexec <&8 >&9 8<&- 9>&-{loader}"
    return script.encode() + b"\0" + base64.b64encode(zlib.compress(bundle.zipapp())) + b"\n"


def why_not(said: str, ready: bool) -> ProviderError:
    """What a channel's last words mean. `ready`: its start-up files were through."""
    own = [line for line in said.splitlines() if not re.search(_OF_SSH, line)]
    before, _, last = "\n".join(own).rpartition(READY)[2].strip().rpartition("\n")
    if last == shell.SETUP_FAILED:
        words = " ".join(before.split())[-300:] or "it gave no reason"
        cure = "an admin must mend that line"
        return NotOpened("setup", f"one of its `setup` lines failed ({words}); {cure}")
    if last.startswith(shell.NO_PYTHON):
        cure = "name a newer one in its setting `python`, or load one in `setup`"
        return NotOpened("python", f"{last.removeprefix('jobferry: ')}; an admin must {cure}")
    if last.startswith(CANNOT_WRITE):
        return NotOpened("workdir", cannot_write(last.removeprefix(CANNOT_WRITE).strip()))
    if "Session open refused" in said:
        return ProviderError(
            "its SSH server refused one more session on the connection; "
            "ask its admin to raise MaxSessions to 10, the usual value"
        )
    detail = f" ({last[-300:]})" if last else ""
    if ready or len(own) < len(said.splitlines()):
        return ProviderError(f"its connection was cut off{detail}; it will be opened again")
    return ProviderError(f"{STUCK}{detail}")
