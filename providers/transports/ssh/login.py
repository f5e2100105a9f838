"""One login, which leaves the master in the background."""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from providers.transports.ssh.host_keys import HostKeys
from providers.transports.ssh.identity import OWN_KEY
from providers.transports.ssh.programs import start
from providers.transports.ssh.settings import Hop

CONNECT_SECONDS = 15
PERSON_SECONDS = 600
EVERY_HOP = {
    "IdentitiesOnly": "yes",
    "GSSAPIAuthentication": "yes",
    "GlobalKnownHostsFile": "/dev/null",
    "CheckHostIP": "no",
    "UpdateHostKeys": "no",
    "ForwardAgent": "no",
    "ForwardX11": "no",
    "ServerAliveInterval": "15",
    "ServerAliveCountMax": "3",
    "LogLevel": "DEBUG1",  # the only level that tells which key an unknown host offered
}


def config(route: list[Hop], host_keys: HostKeys, attended: bool) -> str:
    """A file, because options on the command line do not reach jump hosts."""
    lines = []
    for index, hop in enumerate(route):
        # A later hop's clock also runs during the logins before it.
        seconds = PERSON_SECONDS if attended and index else CONNECT_SECONDS * (index + 1)
        key_file = hop.key_file or f"../{OWN_KEY}"
        options = {
            "HostName": hop.host,
            "Port": str(hop.port),
            "User": hop.user,
            "IdentityFile": f'"{key_file}"',
            "ProxyJump": f"jobferry-hop-{index - 1}" if index else "",
            "BatchMode": "no" if attended else "yes",
            "ConnectTimeout": str(seconds),
            **host_keys.options(hop),
            **EVERY_HOP,
        }
        lines.append(f"Host jobferry-hop-{index}\n")
        lines += [f"  {name} {value}\n" for name, value in options.items() if value]
    return "".join(lines)


def has_terminal() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def start_master(route: list[Hop], host_keys: HostKeys, socket: str, attended: bool) -> str:
    """Gives what ssh said. Whether it worked shows at the socket."""
    folder = host_keys.folder
    (folder / "config").write_text(config(route, host_keys, attended), encoding="utf-8")
    (folder / socket).unlink(missing_ok=True)  # a killed master leaves it behind
    # Not ControlPersist: it would hide what the jump hosts say.
    argv = ["ssh", "-F", "config", "-f", "-N", "-M", "-S", socket, f"jobferry-hop-{len(route) - 1}"]
    at_hand = {"process_group": 0, "preexec_fn": _heed_interrupts}
    apart = at_hand if attended else {"start_new_session": True}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    seconds = PERSON_SECONDS if attended else CONNECT_SECONDS * (len(route) + 2)
    said = []
    with start(argv, folder, **pipes, **apart) as ssh:
        try:
            with _lending_terminal(ssh.pid) if attended else nullcontext():
                for line in _lines(ssh, seconds):
                    said.append(line)
                    if attended and not line.startswith("debug1: "):
                        print(line, file=sys.stderr, flush=True)  # banners hold instructions
        finally:
            if ssh.poll() != 0:
                _signal(ssh, signal.SIGKILL)
    return "\n".join(said)


def _heed_interrupts() -> None:
    """If we were started with SIGINT ignored, ssh would take Ctrl-C for an empty passphrase."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _signal(ssh: subprocess.Popen[bytes], number: int) -> None:
    """To its jump hosts' ssh too."""
    with suppress(ProcessLookupError, PermissionError):  # macOS says the latter for zombies
        os.killpg(ssh.pid, number)


def _lines(ssh: subprocess.Popen[bytes], seconds: float) -> Iterator[str]:
    """Until ssh exits, not until the pipe ends: a jump host's ssh keeps it open."""
    assert ssh.stderr
    pipe, rest = ssh.stderr.fileno(), b""
    waiting = select.poll()
    waiting.register(pipe, select.POLLIN)
    give_up = time.monotonic() + seconds
    while time.monotonic() < give_up:
        ended = ssh.poll() is not None
        if waiting.poll(0 if ended else 10) and (chunk := os.read(pipe, 65536)):
            *lines, rest = (rest + chunk).split(b"\n")
            yield from (line.decode(errors="replace").rstrip() for line in lines)
        elif ended:
            return
        else:
            _signal(ssh, signal.SIGCONT)  # stopped by an early prompt or Ctrl-Z, it would hang us
            time.sleep(0.002)
    yield "Login timed out"


@contextmanager
def _lending_terminal(group: int) -> Iterator[None]:
    """In a group of its own, a jump host's ssh survives a later Ctrl-C or hang-up."""
    with open("/dev/tty", "rb", buffering=0) as terminal:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
        try:
            with suppress(OSError):  # ssh may have failed already
                os.tcsetpgrp(terminal.fileno(), group)
            yield
        finally:
            os.tcsetpgrp(terminal.fileno(), os.getpgrp())
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
