"""Runs probes on a resource's runner, and gives their findings as they end."""

import base64
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from providers.interface import ProviderError, Report
from providers.problems import bad_scratch
from providers.runner.protocol import Hold, Offer, Record
from scheduler.actions.check.findings import Finding
from scheduler.actions.check.probes import RANKS, Ending, Probe, offer
from scheduler.actions.check.visit import Visit
from scheduler.catalog import patterns
from scheduler.catalog.detection import HEAD_BYTES, TIMEOUT_SECONDS

LEAVE_SECONDS = 15.0


class GivenUp(Exception):
    """No more probes will end."""

    def __init__(self, ok: bool | None, words: str) -> None:
        self.ok, self.words = ok, words


class Trial:
    """On a machine with no queue."""

    job = ""

    def __init__(self, visit: Visit, probes: Sequence[Probe]) -> None:
        self.visit, self.provider = visit, visit.provider
        self.pending = {probe.offer["name"]: probe for probe in probes}
        self.size: Hold = {"node": "check", "cores": RANKS, "memory_mb": 0, "gpus": 0}
        self.longest = TIMEOUT_SECONDS * (len(probes) + 2)
        self.began = time.monotonic()
        self.scratch = ""  # the check's own folder on the node's disk

    def findings(self) -> Iterator[Finding]:
        try:
            self.start([probe.offer for probe in self.pending.values()])
            while True:
                report = self.provider.poll()
                for name in [name for name in self.pending if name in report.ended]:
                    record = report.ended[name]
                    if record.get("code") == "bad_scratch":  # no other probe could tell more
                        raise ProviderError(bad_scratch(record["detail"]))
                    ending = self._ending(name, record)
                    yield self.pending.pop(name).finding(self.visit.resource, ending)
                if not self.pending:
                    return
                self.follow(report)
                self.pause()
        except GivenUp as end:
            first, *rest = self.pending.values()
            yield Finding(first.what, end.ok, end.words)
            yield from (Finding(p.what, None, "Not tested: its job did not run.") for p in rest)

    def start(self, offers: Sequence[Offer]) -> None:
        self.provider.poll()  # which starts the runner
        self.provider.launch(offers, [self.size])

    def follow(self, report: Report) -> None:
        if time.monotonic() - self.began > self.longest:
            raise GivenUp(False, "It never ended. Check the load and the disks of the machine.")

    def pause(self) -> None:
        time.sleep(min(max((time.monotonic() - self.began) / 10, 0.05), 2))

    def clear(self) -> str:
        """End what still runs. Gives what is left for a person to do."""
        if self.scratch:
            self._remove_scratch()
        for _ in self.a_while():
            report = self.provider.poll()
            if self.job or not (alive := [*report.waiting, *report.running]):
                break
            self.provider.cancel(alive)
        return ""

    def a_while(self) -> Iterator[None]:
        give_up = time.monotonic() + LEAVE_SECONDS
        while time.monotonic() < give_up:
            yield
            self.pause()

    def _remove_scratch(self) -> None:
        """Only an attempt can reach a node's disk, and only one that is not confined."""
        last = offer(["rm", "-rf", "--", self.scratch])
        last["job"] = self.job
        self.provider.poll()
        self.visit.connect(confine=False, scratch="").launch([last], [self.size])
        any(last["name"] in self.provider.poll().ended for _ in self.a_while())

    def _ending(self, name: str, record: Record) -> Ending:
        ending = Ending(record, *(self._log(name, record, log) for log in ("stdout", "stderr")))
        own = rf"^(/.*/jobferry-{re.escape(self.visit.context.key)})/"  # as `pwd` printed it
        if found := re.search(own, patterns.text(ending.stdout), re.MULTILINE):
            self.scratch = found[1]
        return ending

    def _log(self, name: str, record: Record, log: str) -> bytes:
        if "files" in record:
            return base64.b64decode(record["files"].get(log, ""))
        for _ in self.a_while() if "outputs" in record else ():  # a shared folder may lag
            address = f"{self.job}/{name}".lstrip("/")
            with suppress(FileNotFoundError), self.provider.open(address, log) as file:
                return bytes(file.read(2 * HEAD_BYTES))
        return b""
