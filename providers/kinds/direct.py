"""`direct`: a runner on this machine, with no batch system in between."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

from providers import bundle
from providers.interface import (
    Context,
    Fenced,
    FoundNode,
    Inspection,
    ProviderError,
    Report,
    Settings,
)
from providers.runner import folder, linux
from providers.runner.daemon import SOCKET
from providers.runner.home import Home
from providers.runner.protocol import Harvest, Hold, Offer, Site, encode

TIMEOUT_SECONDS = 10


class Direct:
    settings_type: ClassVar[type[Settings]] = Settings

    def __init__(self, context: Context) -> None:
        self.context = context
        self.settings = Settings.model_validate(context.settings)
        self.home = Home(str(Path(context.workdir or context.data / "runners", context.key)))

    def inspect(self) -> Inspection:
        machine = json.loads(self._runner("describe"))
        protections = machine.pop("protections")
        return Inspection([FoundNode(**machine)], protections if self.settings.confine else [])

    def poll(self) -> Report:
        answer = self._call("poll", may_start=True)
        if answer["problem"]:
            answer["problem"] = f"its work folder cannot be written: {answer['problem']}"
        return Report(**{**answer, "waiting": frozenset(answer["waiting"])})

    def launch(self, offers: Sequence[Offer], nodes: Sequence[Hold]) -> None:
        site: Site = {
            "nodes": list(nodes),
            "confine": self.settings.confine,
            "require": list(self.context.protections) if self.settings.confine else [],
            "readable": self.settings.readable,
            "writable": self.settings.writable,
            "hidden": [*self.context.secrets, self.home.path],
        }
        self._call("offer", offers=offers, site=site)

    def withdraw(self, names: Sequence[str]) -> None:
        self._call("withdraw", names=names)

    def cancel(self, names: Sequence[str]) -> None:
        self._call("cancel", names=names)

    def release(self, names: Sequence[str]) -> None:
        self._call("release", names=names)

    def outputs(self, name: str, harvest: Harvest) -> Iterable[tuple[str, int]]:
        return folder.outputs(self.home.attempt(name), harvest)

    def open(self, name: str, path: str) -> BinaryIO:
        return folder.read_output(self.home.attempt(name), path)

    def _runner(self, *arguments: str) -> str:
        try:
            app = bundle.install(self.context.data / "runners")
            done = subprocess.run(
                [sys.executable, "-I", "-S", app, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                env={"PATH": os.defpath, "HOME": os.path.expanduser("~")},
                timeout=TIMEOUT_SECONDS,
                start_new_session=True,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ProviderError(f"its runner cannot start: {error}") from error
        if done.returncode != 0:
            raise ProviderError(f"its runner cannot start: {done.stderr.strip()[-300:]}")
        return done.stdout

    def _call(self, call: str, may_start: bool = False, **arguments: Any) -> dict[str, Any]:
        """Only a poll may start a runner: orders hold only for the journal that was polled."""
        request = {"build": bundle.name(), "call": call, **arguments}
        request |= {"fence": self.context.fence, "bell": self.context.bell}
        give_up = time.monotonic() + TIMEOUT_SECONDS
        while True:
            try:
                answer = self._exchange(request)
                break
            except OSError as error:
                if not may_start or time.monotonic() > give_up:
                    raise ProviderError(f"its runner does not answer: {error}") from error
                self._runner("start", self.home.path)
        if "fence" in answer:
            raise Fenced(answer["fence"])
        if "error" in answer:
            raise ProviderError(f"its runner refused: {answer['error']}")
        return answer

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
            connection.sendall(encode({**request, "key": Path(self.home.key).read_text()}))
            with connection.makefile("rb") as stream:
                line = stream.readline()
        answer: dict[str, Any] = json.loads(line) if line.endswith(b"\n") else {"replaced": True}
        if "replaced" in answer:
            raise ConnectionResetError("it has stopped")
        return answer
