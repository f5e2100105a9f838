"""One attempt inside its keeper: stage it, start each command, watch it, and end all it started."""

from __future__ import annotations

import errno
import os
import resource
import select
import signal
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from . import folder, linux, processes, scratch
from .home import Home
from .logs import Log
from .protocol import ENDING_SIGNALS, Command, Offer, Record, saving_seconds
from .workspace import Workspace

FIRST_LOOK, SLOWEST_LOOK = 0.1, 0.25
QUIET_SECONDS = 0.005  # a program that is this short wakes us once, and not for each line
GRACE_SECONDS = 5.0  # between SIGTERM and SIGKILL, for a last checkpoint
OUTWARD_SECONDS = 1.0  # between visits to a folder that may be shared
ORDER_SECONDS = 0.1  # a batch system signals the processes of a job one after another
LEAST_VICTIM_KB = 50_000
_CUT_OFF = ("wall_time", "preempted")
_RUSAGE_PER_KB = 1 if linux.PRESENT else 1024


class Ended(Exception):
    """The attempt ends without success."""

    def __init__(self, outcome: str, code: str, detail: str = "") -> None:
        self.record: Record = {"outcome": outcome, "code": code, "detail": detail}


def machine_fault(error: OSError) -> Ended:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    code = "bad_scratch" if isinstance(error, scratch.Unusable) else "node_failure"
    return Ended("node_failure", "disk_full" if full else code, error.strerror or "")


class Run:
    def __init__(
        self, offer: Offer, workspace: Workspace, home: Home, signals: int, in_job: bool
    ) -> None:
        """`signals` is the read end of the keeper's signal wake-up pipe."""
        self.offer, self.workspace = offer, workspace
        self.cancel_note, self.folder = home.cancel_note(offer["name"]), home.attempt(offer["name"])
        self.signals, self.in_job = signals, in_job
        self.on_scratch = workspace.path != self.folder
        self.outward_at = 0.0
        self.job_kills = processes.job_oom_kills() if in_job else 0
        self.tree = processes.Tree()
        self.statuses: dict[int, int] = {}
        self.record: Record = {"outcome": "succeeded", "cpu_seconds": 0.0}
        self.peak_kb = 0
        # At each of the last looks: the largest process, its size, and the kernel's OOM count.
        self.largest: deque[tuple[int, int, int]] = deque(maxlen=4)
        self.terminated = False
        self.log_error: OSError | None = None
        self.began = time.monotonic()

    def to_the_end(self) -> Record:
        record, path = self.record, self.workspace.path
        try:
            folder.stage(path, self.offer)
            now = time.monotonic()
            record["staging"], self.began = now - self.began, now
            with _large_stack() if self.offer["large_stack"] else nullcontext():
                for command in self.offer["commands"]:
                    self._follow(self._start(command))
        except Ended as ended:
            record.update(ended.record)
        except OSError as error:
            record.update(machine_fault(error).record)
        if (checkpoint := self.offer["checkpoint"]) and record["outcome"] in _CUT_OFF:
            seconds = max(saving_seconds(checkpoint, self.offer["wall_time"]), GRACE_SECONDS)
            self._end_all(seconds, signal.Signals[f"SIG{checkpoint['signal']}"])
        else:
            self._end_all(0 if record["outcome"] == "out_of_memory" else GRACE_SECONDS)
        self._sleep(0)
        if self.log_error and record["outcome"] == "succeeded":
            record.update(machine_fault(self.log_error).record)
        record["seconds"] = time.monotonic() - self.began
        record["peak_mb"] = self.peak_kb // 1024
        try:
            self._harvest()
        except OSError as error:
            if self.on_scratch and record["outcome"] == "succeeded":
                record.update(machine_fault(error).record)
        return record

    def _harvest(self) -> None:
        path, harvest = self.workspace.path, self.offer["harvest"]
        self.workspace.look_over()
        files = folder.small_outputs(path, harvest)
        if files is not None:
            self.record["files"] = files
            return
        if self.on_scratch:
            scratch.copy_outputs(path, self.folder, harvest)
        sizes = [size for _, size in folder.outputs(self.folder, harvest)]
        self.record["outputs"] = [len(sizes), sum(sizes)]

    def _start(self, command: Command) -> int:
        try:
            env = {**self.offer["env"], processes.MARK: self.offer["name"]}
            pid = self.workspace.spawn(command, env)
        except OSError as error:
            if error.errno in (errno.EAGAIN, errno.ENOMEM):
                raise
            if error.errno == errno.ENOENT and error.filename != command["stdin"]:
                raise Ended("failed", "missing_program", error.filename) from None
            raise Ended("failed", "cannot_start", f"{error.filename}: {error.strerror}") from None
        self.tree.groups.add(pid)
        return pid

    def _follow(self, pid: int) -> None:
        """Wait for the command's exit. Raise Ended unless that is a clean zero."""
        wall_time = self.offer["wall_time"]
        if wall_time is not None:
            wall_time -= saving_seconds(self.offer["checkpoint"], wall_time)
        look_at = time.monotonic() + FIRST_LOOK
        self._sleep(QUIET_SECONDS, with_logs=False)
        while self._reap() and pid not in self.statuses:
            now = time.monotonic()
            if now >= look_at:
                self._look()
                look_at = now + min(max(FIRST_LOOK, (now - self.began) / 10), SLOWEST_LOOK)
            if wall_time is not None and now - self.began >= wall_time:
                raise Ended("wall_time", "wall_time")
            self._sleep(look_at - now)
        status = os.waitstatus_to_exitcode(self.statuses[pid])
        if self.in_job and (status < 0 or status > 128 or time.monotonic() - self.began > 0.5):
            time.sleep(ORDER_SECONDS)
        self._sleep(0)
        self.record["exit_code"] = status if status >= 0 else 128 - status
        self._check_memory({})
        if self.terminated:  # a program may answer the same signal with a zero exit
            raise Ended("preempted", "preempted")
        if status < 0:
            raise Ended("failed", "signal", _signal_name(-status))
        if status > 0:
            raise Ended("failed", "exit_code")

    def _look(self) -> None:
        if time.monotonic() >= self.outward_at:
            self.outward_at = time.monotonic() + OUTWARD_SECONDS * (self.in_job or self.on_scratch)
            if os.path.exists(self.cancel_note):
                raise Ended("cancelled", "cancelled")
            if self.on_scratch:
                with suppress(OSError):
                    scratch.copy_logs(self.workspace.path, self.folder)
        if self.terminated:
            raise Ended("preempted", "preempted")
        if self.log_error:
            raise machine_fault(self.log_error)
        self._check_memory(self.tree.members())

    def _check_memory(self, members: dict[int, int]) -> None:
        """A parent may exit 0 after its child was killed, so exit codes say nothing of memory."""
        limit_kb = self.offer["memory_mb"] * 1024
        in_files = self.workspace.shared_memory_kb()
        used = sum(members.values()) + in_files
        if used > limit_kb:
            used = processes.proportional_kb(members, in_files)
        self.peak_kb = max(self.peak_kb, used)
        if self.peak_kb > limit_kb:
            raise Ended("out_of_memory", "out_of_memory")
        if self.in_job and processes.job_oom_kills() > self.job_kills:
            if not self.offer["packed"]:
                raise Ended("out_of_memory", "job_memory")
            raise Ended("preempted", "preempted")  # whose it was shows in jobs of their own
        if members or self.largest:
            kills = processes.kernel_oom_kills()
            # The kernel counts its kills for the whole machine, and a victim takes time to go.
            for pid, size, kills_then in self.largest:
                shrank = size > LEAST_VICTIM_KB and members.get(pid, 0) < size / 2
                if shrank and kills > kills_then:
                    if self.statuses.get(pid, signal.SIGKILL) == signal.SIGKILL:
                        raise Ended("out_of_memory", "machine_out_of_memory")
            for pid in sorted(members, key=members.__getitem__)[-1:]:
                self.largest.append((pid, members[pid], kills))

    def _sleep(self, seconds: float, with_logs: bool = True) -> None:
        logs = self.workspace.logs if with_logs else []
        sources: list[Any] = [self.signals, *logs]
        for source in select.select(sources, [], [], max(seconds, 0))[0]:
            if isinstance(source, Log):
                try:
                    source.drain()
                except OSError as error:
                    self.log_error = error
            else:
                self.terminated |= not set(os.read(self.signals, 4096)).isdisjoint(ENDING_SIGNALS)

    def _reap(self) -> bool:
        """Collect the children that have exited. True while any child is left."""
        while True:
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            self.statuses[pid] = status
            self.record["cpu_seconds"] += usage.ru_utime + usage.ru_stime
            # A child's figure starts from ours, so only a larger one is its own.
            if usage.ru_maxrss > 2 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
                self.peak_kb = max(self.peak_kb, usage.ru_maxrss // _RUSAGE_PER_KB)

    def _end_all(self, grace: float, warning: int = signal.SIGTERM) -> None:
        """Return once no process of the task is left. As subreaper we inherit the detached ones."""
        kill_at, warned = time.monotonic() + grace, False
        while self._reap() or (not linux.PRESENT and self.tree.members()):
            if time.monotonic() >= kill_at:
                processes.send(self.tree.members(fresh=True), signal.SIGKILL)
            elif not warned:
                processes.send(self.tree.members(fresh=True), warning)
                warned = True
            elif grace > GRACE_SECONDS and os.path.exists(self.cancel_note):
                kill_at = min(kill_at, time.monotonic() + GRACE_SECONDS)
            self._sleep(0.05)


@contextmanager
def _large_stack() -> Iterator[None]:
    limits = resource.getrlimit(resource.RLIMIT_STACK)
    with suppress(ValueError):  # macOS refuses its own hard limit
        resource.setrlimit(resource.RLIMIT_STACK, (limits[1], limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_STACK, limits)


def _signal_name(number: int) -> str:
    try:
        return f"{signal.Signals(number).name} ({signal.strsignal(number)})"
    except ValueError:
        return str(number)
