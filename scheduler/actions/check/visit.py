"""A check's stay on a resource, under a home and a line that the cycle never uses."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from providers.base import WithRunner
from providers.batch.dialect import Answer
from providers.registry import kinds
from providers.runner.home import REMOVE
from providers.runner.protocol import COMMAND_SECONDS
from providers.transports.line import Line
from scheduler.models import Resource
from scheduler.models.passes import CHECK

# A runner holds its lock until it has gone.
_AWAIT_RUNNER = """
import fcntl, signal, sys
signal.alarm(15)
fcntl.flock(open(sys.argv[1] + "/lock", "a"), fcntl.LOCK_EX)
"""


class Visit:
    def __init__(self, resource: Resource) -> None:
        self.resource = resource
        context = resource.context(line=CHECK)
        # Always the same home, so that a check clears up after one that was killed.
        self.context = replace(context, key=f"{context.key}-{CHECK}", protections=())
        self.provider = self.connect()

    def connect(self, **settings: Any) -> Any:
        context = replace(
            self.context,
            settings={**self.context.settings, **settings},
            flavour=self.resource.flavour,
        )
        return kinds()[self.resource.provider](context)

    @property
    def has_gateway(self) -> bool:
        return isinstance(self.provider, WithRunner)

    @property
    def facts(self) -> dict[str, str]:
        own = {"python": sys.executable, "version": sys.version.split()[0]}
        return {**own, **self.provider.transport.facts()}

    def shell(self, code: str, *arguments: str) -> Answer:
        """On the machine that we log in to, after its set-up lines."""
        return self._command(["bash", "-c", code, "bash", *arguments])

    def _command(self, argv: Sequence[str]) -> Answer:
        return Answer(**self.provider.transport.call("command", COMMAND_SECONDS, argv=argv, env={}))

    def remove_home(self) -> Answer:
        home = self.facts["home"]
        if not self.resource.has_queue:
            with suppress(OSError):  # a runner makes way for another build
                self.provider.transport.call("relay", request={"call": "leave", "build": ""})
            self._command([self.facts["python"], "-I", "-S", "-c", _AWAIT_RUNNER, home])
        return self.shell(f'[ ! -e "$1" ] || {REMOVE}', home)

    def hang_up(self) -> None:
        if self.has_gateway and isinstance(self.provider.transport, Line):
            self.provider.transport.hang_up()
