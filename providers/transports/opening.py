"""What a new channel is told, so that it becomes a gateway with nothing installed beforehand."""

import base64
import zlib
from collections.abc import Sequence

from providers import bundle, shell

# One line that sh, csh and fish all read alike. The rest comes on stdin, where `ps` cannot see it.
COMMAND = 'exec bash {} -c \'read -r -d "" _script; eval "$_script"\''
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
    sys.exit("{CANNOT_WRITE} " + os.path.dirname(home) + ": " + error.strerror)
os.chdir(home)
os.execv(sys.executable, [sys.executable, "-I", "-S", app, "gateway", home])
"""


def message(home: str, setup: Sequence[str], python: str) -> bytes:
    """Set-up lines get no stdin: ours carries the zipapp and the requests."""
    loader = shell.run_python(python, ["-c", _LOADER, home, bundle.name()])
    script = f"exec 8<&0 9>&1 </dev/null >&2\n{shell.set_up(setup)}\nexec <&8 >&9 8<&- 9>&-{loader}"
    return script.encode() + b"\0" + base64.b64encode(zlib.compress(bundle.zipapp())) + b"\n"


def why_not(said: str) -> tuple[str, bool]:
    """What a channel's last words mean, and whether a person has to mend it."""
    before, _, last = said.strip().rpartition("\n")
    if last == shell.SETUP_FAILED:
        words = " ".join(before.split())[-300:] or "it gave no reason"
        return f"one of its `setup` lines failed ({words}); an admin must mend that line", True
    if last.startswith(shell.NO_PYTHON):
        cure = "name a newer one in its setting `python`, or load one in `setup`"
        return f"{last.removeprefix('jobferry: ')}; an admin must {cure}", True
    if last.startswith(CANNOT_WRITE):
        where = last.removeprefix(CANNOT_WRITE).strip()
        cure = "make room there, or give it another `workdir`"
        return f"its work folder cannot be written ({where}); an admin must {cure}", True
    return f"its connection was cut off{f' ({last[-300:]})' if last else ''}", False
