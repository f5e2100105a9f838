"""`direct`: a runner on one machine, with no batch system in between."""

from collections.abc import Sequence
from typing import Any

from providers import bundle
from providers.base import WithRunner
from providers.found import FoundNode, Inspection
from providers.interface import Report
from providers.problems import bad_scratch, cannot_write
from providers.runner.protocol import Hold, Offer

LINGER_SECONDS = 90  # over SSH, where it cannot tell whether a server is there


class Direct(WithRunner):
    def inspect(self) -> Inspection:
        machine = self._call("describe", load=self.context.ssh is not None)
        protections = machine.pop("protections")
        return Inspection([FoundNode(**machine)], protections if self.settings.confine else [])

    def poll(self) -> Report:
        answer = self._tell({"call": "poll", "scratch": self._scratch})
        disk, scratch = answer["problem"], answer.pop("scratch")
        problem = cannot_write(disk) if disk else scratch and bad_scratch(scratch)
        return Report(**answer | {"problem": problem, "waiting": frozenset(answer["waiting"])})

    def launch(self, offers: Sequence[Offer], nodes: Sequence[Hold]) -> None:
        self._tell(self._order(offers, nodes))

    def withdraw(self, names: Sequence[str]) -> None:
        self._tell({"call": "withdraw", "names": names})

    def cancel(self, names: Sequence[str]) -> None:
        self._tell({"call": "cancel", "names": names})

    def release(self, names: Sequence[str]) -> None:
        self._tell({"call": "release", "names": names})

    def _tell(self, order: dict[str, Any]) -> Any:
        context = self.context
        request = order | {"build": bundle.name(), "fence": context.fence}
        request |= (
            {"bell": None, "linger": LINGER_SECONDS}
            if context.ssh
            else {"bell": context.bell, "linger": 0}
        )
        return self._call("relay", request=request)
