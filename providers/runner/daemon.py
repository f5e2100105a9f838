"""The runner as a process: it answers on a UNIX socket, and leaves when nobody needs it."""

from __future__ import annotations

import hmac
import json
import os
import secrets
import selectors
import socket
import sys
import time
import traceback
from contextlib import suppress
from typing import Any

from . import linux, scratch
from .attempts import Attempts
from .chores import EVERY_SECONDS, Chores
from .home import Home, take_lock, write_durably
from .journal import Journal
from .protocol import encode

SOCKET = "socket"
GATHER_SECONDS = 0.5  # news waits this long for more, while offers keep the nodes busy
LINGER_SECONDS = 2.0


def start(path: str) -> None:
    """Return once a runner for this folder listens, in a session of its own."""
    os.umask(0o077)
    home = Home(path)
    home.make()
    if take_lock(home.lock) is None:
        return
    daemon = Daemon(home)
    log = os.open(home.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    if os.fork() == 0:
        os.setsid()
        os.dup2(log, 1)
        os.dup2(log, 2)
        daemon.serve()


class Daemon:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.selector = selectors.PollSelector()  # epoll and kqueue do not survive a fork well
        self.attempts = Attempts(home, self.selector, Journal(home.journal))
        self.bell: list[str] | None = None  # a named pipe, and the line that asks for a poll
        self.polled_at = self.needed_at = time.monotonic()
        self.rung = self.replaced = False
        self.linger = LINGER_SECONDS
        # Before Landlock 9 a task can reach our socket, but it can never read this file.
        self.key = secrets.token_hex(16)
        write_durably(home.key, self.key.encode())
        os.chdir(home.path)  # a socket's path has at most about 100 bytes
        with suppress(FileNotFoundError):
            os.unlink(SOCKET)
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(SOCKET)
        self.listener.listen()
        self.selector.register(self.listener, selectors.EVENT_READ, self._accept)

    def serve(self) -> None:
        if linux.PRESENT:
            linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
        chores = Chores(self.attempts)
        while not self.replaced and self._needed():
            quiet = not self.attempts.busy() and time.monotonic() - self.polled_at > LINGER_SECONDS
            for key, _ in self.selector.select(LINGER_SECONDS if quiet else EVERY_SECONDS / 2):
                key.data()
            chores.do_if_due()
            self.attempts.start_ready()
            self._tell()
        self.attempts.dismiss_idle(0)

    def _needed(self) -> bool:
        if time.monotonic() - self.needed_at < self.linger:
            return True
        if self.attempts.busy() or self._ring(""):
            self.needed_at = time.monotonic()
            return True
        return False

    def _tell(self) -> None:
        if self.bell and self.attempts.changed and not self.rung:
            gathering = time.monotonic() - self.polled_at < GATHER_SECONDS
            if not (gathering and self.attempts.backlog.waiting):
                self._ring(self.bell[1])
                self.rung = True

    def _ring(self, line: str) -> bool:
        """Write to the server's pipe. False if no server reads it."""
        if self.bell is None:
            return False
        try:
            descriptor = os.open(self.bell[0], os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return False
        with suppress(OSError):
            os.write(descriptor, line.encode())
        os.close(descriptor)
        return True

    def _accept(self) -> None:
        connection, _ = self.listener.accept()
        received = bytearray()
        self.selector.register(
            connection, selectors.EVENT_READ, lambda: self._receive(connection, received)
        )

    def _receive(self, connection: socket.socket, received: bytearray) -> None:
        with suppress(OSError):
            data = connection.recv(1 << 20)
            received += data
            if data and not data.endswith(b"\n"):
                return
            connection.settimeout(5)
            if data:
                connection.sendall(encode(self._answer(bytes(received))))
        self.selector.unregister(connection)
        connection.close()

    def _answer(self, line: bytes) -> dict[str, Any]:
        try:
            request = json.loads(line)
            if not hmac.compare_digest(request["key"], self.key):
                return {"error": "key"}
            # After an upgrade we make way. Our keepers go on, and the next runner adopts them.
            if request["build"] != os.path.basename(sys.argv[0]):
                self.replaced = True
                return {"error": "it is being replaced", "replaced": True}
            return self._obey(request)
        except Exception as error:
            traceback.print_exc()
            return {"error": str(error)}

    def _obey(self, request: dict[str, Any]) -> dict[str, Any]:
        attempts, call = self.attempts, request["call"]
        # A worker that lost its lease could otherwise offer a name that has run and been released.
        if request["fence"] < attempts.journal.fence:
            return {"error": "a newer pass has taken over", "fence": attempts.journal.fence}
        if request["fence"] > attempts.journal.fence:
            attempts.journal.note("fence", "", request["fence"])
        self.bell, self.needed_at = request["bell"], time.monotonic()
        self.linger = request["linger"] or LINGER_SECONDS
        if call == "poll":
            self.polled_at, self.rung = time.monotonic(), False
            root = request.get("scratch")
            return {**attempts.poll(), "scratch": scratch.problem(root) if root else ""}
        attempts.obey(request)
        return {}
