"""Where a keeper runs attempts: a folder, its logs, and a confined thread that starts programs.

Making these costs more than a short program does, so like attempts may use one in turn.
"""

from __future__ import annotations

import os
import queue
import shutil
import signal
import threading
from typing import Any, Callable

from . import folder
from .logs import Log
from .protocol import PROGRAM, Command
from .sandbox import SHARED_MEMORY, Sandbox

_OFTEN_IGNORED = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGHUP)


class Workspace:
    def __init__(self, path: str, sandbox: Sandbox | None) -> None:
        self.path = path
        # A mount follows its folder through a rename, so tasks go on seeing the first name.
        self._mounted_at = path if sandbox and sandbox.mounts else None
        self.logs: list[Log] = []
        self._shared_memory: list[int] = []  # the private one, if it has that
        self._intact = False
        self._left: list[os.DirEntry[str]] = []
        self._calls: queue.SimpleQueue[Callable[[], Any] | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        try:
            folder.make(path)
            self.logs += (Log(f"{path}/{name}") for name in folder.LOGS)
            self._as_made = self._entries()
            if sandbox:
                self._inside(lambda: sandbox.enter(path))
            if self._mounted_at:
                self._shared_memory = [self._inside(lambda: os.open(SHARED_MEMORY, os.O_RDONLY))]
        except OSError:
            self.close()
            raise

    def _serve(self) -> None:
        for call in iter(self._calls.get, None):
            try:
                self._answers.put(call())
            except Exception as error:
                self._answers.put(error)

    def _inside(self, call: Callable[[], Any]) -> Any:
        self._calls.put(call)
        answer = self._answers.get()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def spawn(self, command: Command, env: dict[str, str]) -> int:
        return int(self._inside(lambda: self._spawn(command, env)))

    def _spawn(self, command: Command, env: dict[str, str]) -> int:
        seen = self._mounted_at or self.path
        env = {"HOME": f"{seen}/tmp", "TMPDIR": f"{seen}/tmp", "PWD": f"{seen}/work", **env}
        if "JOBFERRY_PROGRAM" in env:
            env["JOBFERRY_PROGRAM"] = f"{seen}/work/{PROGRAM}"
        program, *arguments = command["argv"]
        os.chdir(f"{seen}/work")
        if "/" not in program:
            program = shutil.which(program, path=env["PATH"]) or program
        stdin = os.open(command["stdin"] or os.devnull, os.O_RDONLY | os.O_NONBLOCK)
        try:
            streams = enumerate([stdin, *(log.writer for log in self.logs)])
            return os.posix_spawn(
                program,
                [program, *arguments],
                env,
                file_actions=[(os.POSIX_SPAWN_DUP2, old, new) for new, old in streams],
                setsid=True,
                setsigdef=_OFTEN_IGNORED,
            )
        finally:
            os.close(stdin)

    def shared_memory_kb(self) -> int:
        disks = map(os.statvfs, self._shared_memory)
        return sum((disk.f_blocks - disk.f_bfree) * disk.f_frsize for disk in disks) // 1024

    def _entries(self) -> dict[str, tuple[int, int, int]]:
        statuses = {name: os.lstat(f"{self.path}/{name}") for name in os.listdir(self.path)}
        return {
            name: (status.st_ino, status.st_mode, status.st_nlink if name in folder.LOGS else 0)
            for name, status in statuses.items()
        }

    def look_over(self) -> None:
        """See what the attempt has left, once all its processes have ended."""
        try:
            self._intact = self._entries() == self._as_made
            self._left = [
                entry
                for name in ("work", "tmp")
                if self._intact
                for entry in os.scandir(f"{self.path}/{name}")
            ]
        except OSError:
            self._intact = False
        if self._left or not self._intact:
            folder.make_readable(self.path, self._mounted_at)

    def pass_on(self, path: str) -> bool:
        """Become the next attempt's folder, emptied. False if a task has left it unfit for that."""
        if not self._intact or any(map(os.listdir, self._shared_memory)):
            return False
        try:
            os.rename(self.path, path)  # first: a reader trusts what it read while the name stood
        except FileNotFoundError:  # released
            return False
        for log in self.logs:
            log.empty()
        for entry in self._left:
            remove = shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink
            remove(path + entry.path[len(self.path) :])
        self.path, self._intact = path, False
        return True

    def close(self) -> None:
        self._calls.put(None)
        self._thread.join()
        for log in self.logs:
            log.close()
        for descriptor in self._shared_memory:
            os.close(descriptor)
