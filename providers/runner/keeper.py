"""A keeper: a child of the runner that runs one attempt at a time, and outlives the runner."""

from __future__ import annotations

import json
import os
import secrets
import signal
import socket
import time
import traceback
from contextlib import suppress
from typing import Any

from . import linux, sandbox
from .home import Home, take_lock, write_durably
from .protocol import Offer, Record, Site, encode
from .run import Run, machine_fault

SANDBOX_SECONDS = 2.0  # how long a list of granted paths is used before the disk is read again


class Keeper:
    """The runner's handle on one keeper process."""

    def __init__(self, home: Home, protections: list[str] | None) -> None:
        """`protections` are those to apply, or None to run attempts unconfined."""
        self.name = secrets.token_hex(6)
        self.protections = protections
        self.attempt: str | None = None
        self.idle_since = time.monotonic()
        self._received = b""
        # Taken before the fork, so that the lock is held whenever a claim names this keeper.
        lock = take_lock(home.keeper_lock(self.name))
        assert lock is not None
        try:
            self.channel, theirs = socket.socketpair()
            with theirs:
                if os.fork() == 0:
                    try:
                        _close_all_but(lock, theirs.fileno())
                        _Process(home, protections).serve(theirs)
                    except BaseException:
                        traceback.print_exc()
                    finally:
                        os._exit(0)
        finally:
            os.close(lock)

    def give(self, offer: Offer, site: Site, devices: list[int]) -> None:
        with suppress(OSError):  # its death shows when the channel is read
            self.channel.sendall(encode([offer, site, devices]))

    def receive(self) -> Record | None:
        """The exit record once it is whole. Raises EOFError if the keeper has died."""
        try:
            data = self.channel.recv(1 << 16)
        except ConnectionError:
            data = b""
        if not data:
            raise EOFError
        self._received += data
        if not data.endswith(b"\n"):
            return None
        line, self._received = self._received, b""
        record: Record = json.loads(line)
        return record

    def dismiss(self) -> None:
        with suppress(OSError):
            self.channel.sendall(encode(None))
        self.channel.close()


def _close_all_but(*kept: int) -> None:
    for descriptor in map(int, os.listdir("/dev/fd")):
        if descriptor > 2 and descriptor not in kept:
            with suppress(OSError):
                os.close(descriptor)


class _Process:
    """The keeper's own side."""

    def __init__(self, home: Home, protections: list[str] | None) -> None:
        self.home = home
        self.confined = protections is not None and linux.landlock_abi() > 0
        self.mounts = "mounts" in (protections or ())
        self.sandbox: tuple[Any, float, sandbox.Sandbox] | None = None
        if self.mounts:
            sandbox.enter_user_namespace()
        if linux.PRESENT:
            linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
            # The thread that starts a task shares its sandbox, and must not be open to it.
            linux.prctl(linux.PR_SET_DUMPABLE, 0)
        os.umask(0o022)  # for files that tasks write to shared folders; their own is private
        self.signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self, channel: socket.socket) -> None:
        last = None
        with suppress(ConnectionError):
            for line in channel.makefile("rb"):
                if not line.endswith(b"\n"):
                    break
                job = json.loads(line)
                if job is None:
                    return
                last = job[0]["name"], encode(self._run(*job))
                channel.sendall(last[1])
        # The runner died, perhaps before it wrote down our last record.
        if last:
            write_durably(self.home.exit_note(last[0]), last[1])

    def _run(self, offer: Offer, site: Site, devices: list[int]) -> Record:
        name = offer["name"]
        offer["env"]["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, devices))
        signal.signal(signal.SIGTERM, lambda *_: None)
        try:
            box = self._sandbox(offer, site, bool(devices)) if self.confined else None
            run = Run(
                offer, self.home.attempt(name), self.home.cancel_note(name), self.signals, box
            )
            record = run.to_the_end()
        except OSError as error:
            record = machine_fault(error).record
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        record["ended"] = time.time()
        return record

    def _sandbox(self, offer: Offer, site: Site, gpus: bool) -> sandbox.Sandbox:
        key = (offer["programs"], offer["readable"], offer["env"]["PATH"], site, gpus)
        now = time.monotonic()
        if not self.sandbox or self.sandbox[0] != key or now > self.sandbox[1]:
            box = sandbox.Sandbox(offer, site, self.mounts, gpus)
            self.sandbox = (key, now + SANDBOX_SECONDS, box)
        return self.sandbox[2]
