"""A keeper: a child of the runner that runs one attempt at a time, and outlives the runner."""

from __future__ import annotations

import json
import os
import secrets
import shutil
import signal
import socket
import time
import traceback
from contextlib import suppress
from typing import Any

from . import linux, programs, sandbox, scratch
from .home import Home, take_lock, write_durably
from .protocol import ENDING_SIGNALS, Offer, Record, Site, encode
from .run import Run, machine_fault
from .workspace import Workspace


class Keeper:
    """The runner's handle on one keeper process."""

    def __init__(self, home: Home, protections: list[str] | None, in_job: bool) -> None:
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
                self.pid = os.fork()
                if self.pid == 0:
                    try:
                        _close_all_but(lock, theirs.fileno())
                        _Process(home, protections, in_job).serve(theirs)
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

    def __init__(self, home: Home, protections: list[str] | None, in_job: bool) -> None:
        self.home, self.in_job = home, in_job
        # A batch system names the GPUs of a job; ours are places in that list.
        self.gpus = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if in_job else []
        self.confined = protections is not None and linux.landlock_abi() > 0
        self.mounts = "mounts" in (protections or ())
        self.workspace: Workspace | None = None
        self.terms: Any = None  # those on which the workspace was made
        self.running = False
        if self.mounts:
            sandbox.enter_user_namespace()
        if "signals" in (protections or ()):
            linux.forbid_limits_on_others()
        if linux.PRESENT:
            linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
            # The thread that starts a task shares its sandbox, and must not be open to it.
            linux.prctl(linux.PR_SET_DUMPABLE, 0)
        if in_job and linux.PRESENT:
            # Some systems kill only the job's process group. We outlive that to end the task.
            os.setpgid(0, 0)
            linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGTERM)
        os.umask(0o022)  # for files that tasks write to shared folders; their own is private
        self.signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in ENDING_SIGNALS:
            signal.signal(number, self._terminate)

    def serve(self, channel: socket.socket) -> None:
        last = None
        with suppress(ConnectionError):
            for line in channel.makefile("rb"):
                if not line.endswith(b"\n"):
                    break
                job = json.loads(line)
                if job is None:
                    last = None
                    break
                # A job's end sends several signals, and a later one must not cost the record.
                self.running = True
                last = job[0]["name"], encode(self._run(*job))
                channel.sendall(last[1])
                self.running = False
        # The runner died, perhaps before it wrote down our last record.
        if last:
            write_durably(self.home.exit_note(last[0]), last[1])
        self._leave_workspace()

    def _run(self, offer: Offer, site: Site, devices: list[int]) -> Record:
        named = self.gpus if any(self.gpus) and len(self.gpus) > max(devices, default=0) else None
        visible = (named[number] if named else str(number) for number in devices)
        offer["env"]["CUDA_VISIBLE_DEVICES"] = ",".join(visible)
        try:
            for entry in (entry for entry in offer["inputs"] if "program" in entry):
                programs.provide(entry)
                offer["readable"].append(entry["program"])
            workspace = self._workspace(offer, site, bool(devices))
            record = Run(offer, workspace, self.home, self.signals, self.in_job).to_the_end()
        except OSError as error:
            record = machine_fault(error).record
        # A folder passes on only when the exit record holds all that was in it.
        if offer["kin"] is None or "files" not in record:
            self._leave_workspace()
        record["ended"] = time.time()
        return record

    def _workspace(self, offer: Offer, site: Site, gpus: bool) -> Workspace:
        path = self.home.attempt(offer["name"])
        if site["scratch"]:
            root = scratch.make_root(site["scratch"])
            path, site = f"{root}/{offer['name']}", {**site, "hidden": [*site["hidden"], root]}
        terms = (
            offer["kin"],
            offer["programs"],
            offer["readable"],
            offer["env"]["PATH"],
            site,
            gpus,
        )
        if not (self.workspace and terms == self.terms and self.workspace.pass_on(path)):
            self._leave_workspace()
            box = sandbox.Sandbox(offer, site, self.mounts, gpus) if self.confined else None
            self.workspace, self.terms = Workspace(path, box), terms
        return self.workspace

    def _leave_workspace(self) -> None:
        if self.workspace:
            self.workspace.close()
            if not self.workspace.path.startswith(self.home.attempt("")):  # on scratch
                shutil.rmtree(self.workspace.path, ignore_errors=True)
            self.workspace = None

    def _terminate(self, *_: Any) -> None:
        """A running attempt sees the signal on the wake-up pipe, and ends as preempted."""
        if not self.running:
            raise ConnectionAbortedError
