"""Real SSH servers on loopback, and connections to them."""

import os
import select
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

import pytest

from providers.interface import ProviderError
from providers.transports.ssh import Connection, SshSettings
from tests.live import processes_in, until
from tests.testbeds.sshd import Sshd, make_key

ELSEWHERE = """
import json, os, pathlib, sys
from providers.transports.ssh import Connection, SshSettings
settings, folder, method, terminal = sys.argv[1:]
if terminal:
    os.login_tty(os.open(terminal, os.O_RDWR))
connection = Connection(SshSettings(**json.loads(settings)), pathlib.Path(folder), "k", "cluster")
getattr(connection, method)()
"""


class Lab:
    def __init__(self, root):
        self.root, self.servers = root, []
        self.folder = root / ("a long name with spaces, 100% " * 4) / "ssh"
        self.sshd = self.server()

    def server(self, *config):
        sshd = Sshd(self.root / f"host {len(self.servers)}", *config)
        self.servers.append(sshd)
        sshd.start()
        return sshd

    def connection(self, key="k", **changes):
        return Connection(SshSettings(**self.sshd.settings | changes), self.folder, key, "cluster")

    def elsewhere(self, connection, method, terminal="", **options):
        """Calls the method in another process."""
        arguments = [connection.settings.model_dump_json(), self.folder, method, terminal]
        argv = [sys.executable, "-c", ELSEWHERE, *arguments]
        return subprocess.Popen(argv, cwd=Path(__file__).parents[2], **options)

    def log_in(self, connection, *answers):
        """As a person, who then closes the terminal. Gives the exit code and what they saw."""
        keyboard, terminal = os.openpty()
        process, screen = self.elsewhere(connection, "log_in", os.ttyname(terminal)), bytearray()

        def prompts():
            with suppress(OSError):
                while select.select([keyboard], [], [], 0)[0] and (more := os.read(keyboard, 999)):
                    screen.extend(more)
            return screen.count(b"Enter passphrase")

        try:
            for asked, answer in enumerate(answers):
                until(lambda asked=asked: prompts() > asked)
                # A signal between its prompt and its read would leave ssh waiting.
                until(lambda: all(each.status() == "sleeping" for each in self.clients()))
                os.write(keyboard, answer.encode())
            until(lambda: prompts() >= 0 and process.poll() is not None)
            prompts()
        finally:
            os.close(keyboard)
            os.close(terminal)
        return process.returncode, screen.decode()

    def clients(self):
        return [process for process in processes_in(self.folder) if "ssh" in process.name()]

    def drop(self, connection):
        self.sshd.stop()
        until(lambda: not connection.is_open())
        self.sshd.start()


def answer(connection, command="echo hello"):
    process = connection.channel(command, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL)
    return process.communicate()[0].decode(), process.returncode


def works(connection, **options):
    connection.open(**options)
    return answer(connection) == ("hello\n", 0)


def refusal(connection, permanent=True, **options):
    with pytest.raises(ProviderError) as caught:
        connection.open(**options)
    assert caught.value.permanent == permanent, caught.value
    return str(caught.value)


def fingerprint(sshd):
    argv = ["ssh-keygen", "-l", "-f", sshd.folder / "host_key.pub"]
    return subprocess.check_output(argv, text=True).split()[1]


def locked_key(sshd):
    sshd.authorized_keys.write_text(make_key(sshd.folder / "client_key", "open sesame"))
