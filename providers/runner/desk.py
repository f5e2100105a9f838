"""A gateway's dealings with a batch system: its commands, and the folders of our jobs."""

from __future__ import annotations

import os
import secrets
import signal
import subprocess
import time
from contextlib import suppress
from typing import Any

from .home import empty_trash, lack_of_room, write_durably
from .mailbox import Mailbox
from .protocol import COMMAND_SECONDS, Stale


class Desk:
    def __init__(self, home: str) -> None:
        self.home = Mailbox(home)
        self.folder = f"{home}/jobs"

    def _job(self, name: str) -> Mailbox:
        return Mailbox(f"{self.folder}/{name}")

    def _admit(self, fence: int) -> None:
        """A worker that lost its lease could otherwise submit a job that has run and gone."""
        highest = self.home.read("fence") or 0
        if fence < highest:
            raise Stale(highest)
        if fence > highest:
            self.home.write("fence", fence)

    def command(self, argv: list[str], env: dict[str, str], cwd: str = "/") -> dict[str, Any]:
        try:
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env={**os.environ, "TZ": "UTC", "LC_ALL": "C", **env},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            cure = "add a line to the resource's `setup` that puts it on PATH"
            return {"code": 127, "out": "", "err": f"{argv[0]}: {error.strerror}; {cure}"}
        with process:
            try:
                out, err = process.communicate(timeout=COMMAND_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                return {"code": None, "out": "", "err": f"no answer in {COMMAND_SECONDS} s"}
        return {
            "code": None if process.returncode < 0 else process.returncode,
            "out": out,
            "err": err,
        }

    def look(self, fence: int) -> dict[str, Any]:
        problem = ""
        try:
            os.makedirs(self.folder, 0o700, exist_ok=True)
            if not self.home.read("id"):
                write_durably(f"{self.home.path}/id", f'"{secrets.token_hex(8)}"'.encode())
            self._admit(fence)
            problem = lack_of_room(self.folder)
        except OSError as error:
            if not self.home.read("id"):
                raise
            problem = error.strerror or str(error)
        names = [entry.name for entry in os.scandir(self.folder) if entry.is_dir()]
        jobs = {name: self._job(name).look() for name in names}
        return {"id": self.home.read("id"), "now": time.time(), "problem": problem, "jobs": jobs}

    def submit(
        self,
        fence: int,
        name: str,
        files: dict[str, str],
        orders: list[dict[str, Any]],
        argv: list[str],
        env: dict[str, str],
    ) -> dict[str, Any]:
        """The answer is kept in the job's folder, so it outlives our connection."""
        self._admit(fence)
        job = self._job(name)
        answer: dict[str, Any] | None = job.read("answer")
        if answer is None:
            job.make(files)
            for order in orders:
                job.post(order)
            job.write("answer", {"code": None, "out": "", "err": "it was cut off"})
            answer = self.command(argv, env, job.path)
            job.write("answer", answer)
        return answer

    def post(self, fence: int, orders: dict[str, dict[str, Any]]) -> None:
        self._admit(fence)
        for name, order in orders.items():
            self._job(name).post(order)

    def seal(self, fence: int, names: list[str]) -> None:
        self._admit(fence)
        for name in names:
            with suppress(FileNotFoundError):
                self._job(name).claim("server")

    def remove(self, fence: int, names: list[str]) -> None:
        """It needs no room on the disk, so that it can make some."""
        with suppress(OSError):
            self._admit(fence)
        trash = f"{self.home.path}/trash"
        os.makedirs(trash, 0o700, exist_ok=True)
        for name in names:
            with suppress(FileNotFoundError):
                os.rename(self._job(name).path, f"{trash}/{name}-{secrets.token_hex(4)}")
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        empty_trash(trash)
