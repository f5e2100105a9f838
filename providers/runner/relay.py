"""A gateway's dealings with the runner of its own machine."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from . import linux
from .daemon import SOCKET
from .home import Home
from .protocol import Stale, encode

TIMEOUT_SECONDS = 10


class Relay:
    def __init__(self, home: str, app: Callable[[], str]) -> None:
        self.home, self.app = Home(home), app

    def describe(self, load: bool) -> Any:
        return json.loads(self._runner("describe", *["--load"] * load))

    def relay(self, request: dict[str, Any]) -> dict[str, Any]:
        """Only a poll may start a runner: orders hold only for the journal that was polled."""
        give_up = time.monotonic() + TIMEOUT_SECONDS
        while True:
            try:
                answer = self._exchange(request)
                break
            except OSError as error:
                if request["call"] != "poll" or time.monotonic() > give_up:
                    raise OSError(0, f"its runner does not answer: {error}") from error
                self._runner("start", self.home.path)
        if "fence" in answer:
            raise Stale(answer["fence"])
        if "error" in answer:
            raise OSError(0, f"its runner refused: {answer['error']}")
        return answer

    def _runner(self, *arguments: str) -> str:
        env = {k: v for k, v in os.environ.items() if k in ("HOME", "LD_LIBRARY_PATH", "USER")}
        try:
            done = subprocess.run(
                [sys.executable, "-I", "-S", self.app(), *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                env={"PATH": os.defpath, **env},
                timeout=TIMEOUT_SECONDS,
                start_new_session=True,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise OSError(0, f"its runner cannot start: {error}") from error
        if done.returncode != 0:
            raise OSError(0, f"its runner cannot start: {done.stderr.strip()[-300:]}")
        return done.stdout

    def _exchange(self, request: dict[str, Any]) -> dict[str, Any]:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(TIMEOUT_SECONDS)
            home = os.open(self.home.path, os.O_RDONLY)
            try:
                # A socket's path has at most about 100 bytes; this one is short on Linux.
                short = f"/proc/self/fd/{home}" if linux.PRESENT else self.home.path
                connection.connect(f"{short}/{SOCKET}")
            finally:
                os.close(home)
            with open(self.home.key) as key:
                connection.sendall(encode({**request, "key": key.read()}))
            with connection.makefile("rb") as stream:
                line = stream.readline()
        answer: dict[str, Any] = json.loads(line) if line.endswith(b"\n") else {"replaced": True}
        if "replaced" in answer:
            raise ConnectionResetError("it has stopped")
        return answer
