"""One attempt inside its keeper: stage it, start each command, watch it, and end all it started."""

from __future__ import annotations

import errno
import os
import resource
import select
import shutil
import signal
import threading
import time
from contextlib import ExitStack, suppress

from . import folder, linux, processes
from .protocol import Command, Offer, Record
from .sandbox import Sandbox

FIRST_LOOK, SLOWEST_LOOK = 0.02, 0.25
GRACE_SECONDS = 5.0  # between SIGTERM and SIGKILL, for a last checkpoint
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGHUP)
_RUSAGE_PER_KB = 1 if linux.PRESENT else 1024


class Ended(Exception):
    """The attempt ends without success."""

    def __init__(self, outcome: str, code: str, detail: str = "") -> None:
        self.record: Record = {"outcome": outcome, "code": code, "detail": detail}


def machine_fault(error: OSError) -> Ended:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    return Ended("node_failure", "disk_full" if full else "node_failure", error.strerror or "")


class Run:
    def __init__(
        self, offer: Offer, path: str, cancel_note: str, signals: int, sandbox: Sandbox | None
    ) -> None:
        """`signals` is the read end of the keeper's signal wake-up pipe."""
        self.offer, self.path, self.cancel_note = offer, path, cancel_note
        self.signals, self.sandbox = signals, sandbox
        self.tree = processes.Tree()
        self.statuses: dict[int, int] = {}
        self.record: Record = {"outcome": "succeeded", "cpu_seconds": 0.0}
        self.peak_kb = 0
        self.largest: tuple[int, int] | None = None  # process id and the kernel's OOM count
        self.terminated = False
        self.began = time.monotonic()

    def to_the_end(self) -> Record:
        record = self.record
        try:
            with ExitStack() as stack:
                logs = self._stage(stack)
                for command in self.offer["commands"]:
                    self._follow(self._start(command, logs))
        except Ended as ended:
            record.update(ended.record)
        except OSError as error:
            record.update(machine_fault(error).record)
        self._end_all(0 if record["outcome"] == "out_of_memory" else GRACE_SECONDS)
        record["seconds"] = time.monotonic() - self.began
        record["peak_mb"] = self.peak_kb // 1024
        with suppress(OSError):
            folder.unlock(self.path)
            files = folder.small_outputs(self.path, self.offer["harvest"])
            if files is not None:
                record["files"] = files
        return record

    def _stage(self, stack: ExitStack) -> list[int]:
        folder.stage(self.path, self.offer)
        logs = []
        for name in folder.LOGS:
            logs.append(os.open(f"{self.path}/{name}", os.O_WRONLY | os.O_CREAT | os.O_APPEND))
            stack.callback(os.close, logs[-1])
        if self.offer["large_stack"]:
            limits = resource.getrlimit(resource.RLIMIT_STACK)
            with suppress(ValueError):  # macOS refuses its own hard limit
                resource.setrlimit(resource.RLIMIT_STACK, (limits[1], limits[1]))
            stack.callback(resource.setrlimit, resource.RLIMIT_STACK, limits)
        now = time.monotonic()
        self.record["staging"], self.began = now - self.began, now
        return logs

    def _start(self, command: Command, logs: list[int]) -> int:
        """Start the command from a thread that confines itself first, and then ends."""
        answer: list[int | Exception] = []

        def start() -> None:
            try:
                if self.sandbox:
                    self.sandbox.enter(self.path)
                answer.append(self._spawn(command, logs))
            except Exception as error:
                answer.append(error)

        thread = threading.Thread(target=start)
        thread.start()
        thread.join()
        if isinstance(answer[0], Exception):
            raise answer[0]
        self.tree.groups.add(answer[0])
        return answer[0]

    def _spawn(self, command: Command, logs: list[int]) -> int:
        work, scratch = f"{self.path}/work", f"{self.path}/tmp"
        env = {"HOME": scratch, "TMPDIR": scratch, "PWD": work, **self.offer["env"]}
        env[processes.MARK] = self.offer["name"]
        program, *arguments = command["argv"]
        if "/" not in program:
            program = shutil.which(program, path=env["PATH"]) or program
        try:
            os.chdir(work)
            stdin = os.open(command["stdin"] or os.devnull, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            raise Ended("failed", "cannot_start", f"{error.filename}: {error.strerror}") from None
        try:
            actions = [(os.POSIX_SPAWN_DUP2, old, new) for new, old in enumerate([stdin, *logs])]
            return os.posix_spawn(
                program,
                [program, *arguments],
                env,
                file_actions=actions,
                setsid=True,
                setsigdef=_IGNORED_BY_PYTHON,
            )
        except FileNotFoundError:
            raise Ended("failed", "missing_program", program) from None
        except OSError as error:
            if error.errno in (errno.EAGAIN, errno.ENOMEM):
                raise
            raise Ended("failed", "cannot_start", f"{program}: {error.strerror}") from None
        finally:
            os.close(stdin)

    def _follow(self, pid: int) -> None:
        """Wait for the command's exit. Raise Ended unless that is a clean zero."""
        wall_time = self.offer["wall_time"]
        look_at = time.monotonic() + FIRST_LOOK
        while self._reap() and pid not in self.statuses:
            now = time.monotonic()
            if now >= look_at:
                self._look()
                look_at = now + min(max(FIRST_LOOK, (now - self.began) / 10), SLOWEST_LOOK)
            if wall_time is not None and now - self.began >= wall_time:
                raise Ended("wall_time", "wall_time")
            self._sleep(look_at - now)
        status = os.waitstatus_to_exitcode(self.statuses[pid])
        self.record["exit_code"] = status if status >= 0 else 128 - status
        self._check_memory({})
        if status != 0 and self.terminated:
            raise Ended("preempted", "preempted")
        if status < 0:
            raise Ended("failed", "signal", _signal_name(-status))
        if status > 0:
            raise Ended("failed", "exit_code")

    def _look(self) -> None:
        if os.path.exists(self.cancel_note):
            raise Ended("cancelled", "cancelled")
        if self.terminated:
            raise Ended("preempted", "preempted")
        self._check_memory(self.tree.members())

    def _check_memory(self, members: dict[int, int]) -> None:
        """A parent may exit 0 after its child was killed, so exit codes say nothing of memory."""
        limit_kb = self.offer["memory_mb"] * 1024
        used = sum(members.values())
        if used > limit_kb:
            used = processes.proportional_kb(members)
        self.peak_kb = max(self.peak_kb, used)
        if self.peak_kb > limit_kb:
            raise Ended("out_of_memory", "out_of_memory")
        if members or self.largest:
            kills = processes.kernel_oom_kills()
            if self.largest and self.largest[0] not in members and kills > self.largest[1]:
                if self.statuses.get(self.largest[0], signal.SIGKILL) == signal.SIGKILL:
                    raise Ended("out_of_memory", "machine_out_of_memory")
            self.largest = (max(members, key=members.__getitem__), kills) if members else None

    def _sleep(self, seconds: float) -> None:
        if select.select([self.signals], [], [], max(seconds, 0))[0]:
            self.terminated |= signal.SIGTERM in os.read(self.signals, 4096)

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

    def _end_all(self, grace: float) -> None:
        """Return once no process of the task is left. As subreaper we inherit the detached ones."""
        kill_at, warned = time.monotonic() + grace, False
        while self._reap() or (not linux.PRESENT and self.tree.members()):
            if time.monotonic() >= kill_at:
                processes.send(self.tree.members(fresh=True), signal.SIGKILL)
            elif not warned:
                processes.send(self.tree.members(fresh=True), signal.SIGTERM)
                warned = True
            self._sleep(0.05)


def _signal_name(number: int) -> str:
    try:
        return f"{signal.Signals(number).name} ({signal.strsignal(number)})"
    except ValueError:
        return str(number)
