import base64
import dataclasses
import itertools
import secrets
import sys
from contextlib import suppress

import pytest

from providers.batch.dialect import Request
from providers.batch.jobs import JobOrder
from providers.interface import Context
from providers.registry import kinds
from providers.transports.ssh import Connection, SshSettings
from tests.live import kill, processes_in, until


class Bench:
    """One provider with a node of four cores, driven as the cycle drives it.

    On a cluster that node is a pilot, which is started for the first offer.
    """

    def __init__(self, place, folder):
        self.place, self.data = place, folder / "data"
        self.data.mkdir()
        self.kind, self.numbers = kinds()[place.provider], itertools.count()
        self.nodes = [{"node": "n", "cores": 4, "memory_mb": 4000, "gpus": 2}]
        self.pilot = f"jf{secrets.token_hex(6)}" if self.kind.has_queue else ""
        ssh = place.sshd and Connection(
            SshSettings(**place.sshd.settings), self.data / "ssh", "key", "far"
        )
        self.context = Context(
            "key", {}, str(self.data / "runners"), self.data, [str(self.data)], ssh=ssh
        )
        self.connect(settings={})
        if self.pilot:
            self.connect(flavour=self.provider.inspect().flavour)

    def connect(self, **changes):
        if "settings" in changes:
            changes["settings"] = {"setup": self.place.setup, **changes["settings"]}
        self.context = dataclasses.replace(self.context, **changes)
        self.provider = self.kind(self.context)
        return self.provider

    @property
    def python(self):
        """HTCondor's bed has a file system of its own."""
        return "/usr/bin/python3" if self.place.name == "htcondor" else sys.executable

    def address(self, name):
        return f"{self.pilot}/{name}" if self.pilot else name

    def offer(self, code, cores=1, gpus=0, argv=None, **fields):
        number = next(self.numbers)
        return {
            "name": f"a{number}",
            "rank": [number],
            "holds": [{"node": "n", "cores": cores, "memory_mb": 0, "gpus": gpus}],
            "commands": [{"argv": argv or ["/bin/sh", "-c", code], "stdin": None}],
            "env": {"PATH": "/usr/bin:/bin"},
            "inputs": [],
            "harvest": {"inputs": [], "stamp": 1000, "keep": [], "discard": [], "needed": []},
            "wall_time": None,
            "memory_mb": 4000,
            "large_stack": False,
            "checkpoint": None,
            "programs": argv[:1] if argv else [],
            "readable": [],
            "kin": None,
            "trusted": False,
            "job": self.pilot,
            "packed": True,
            "seconds": 0,
            **fields,
        }

    def launch(self, *offers):
        report = self.provider.poll()
        if self.pilot and self.pilot not in report.jobs:
            self.provider.submit([JobOrder(Request(self.pilot, [4]), self.nodes[0], (), 60)])
        self.provider.launch(offers, self.nodes)
        return offers[0]["name"]

    def ended(self, name):
        return until(lambda: self.provider.poll().ended.get(name))

    def run(self, code="", **fields):
        return self.ended(self.launch(self.offer(code, **fields)))

    def first_line(self, name):
        """What a running attempt has printed, once that is a whole line."""

        def line():
            try:
                with self.provider.open(self.address(name), "stdout") as file:
                    text = file.read().decode()
            except FileNotFoundError:
                return None
            return text.strip() if text.endswith("\n") else None

        return until(line)

    @staticmethod
    def text(record, path="stdout"):
        return base64.b64decode(record["files"][path]).decode()


@pytest.fixture
def bench(place, tmp_path):
    made = Bench(place, tmp_path)
    yield made
    if made.context.ssh:
        with suppress(OSError):
            made.context.ssh.close()
    kill(processes_in(tmp_path))


@pytest.fixture
def ledger(bench, tmp_path):
    """A file outside the attempts' folders that they may write."""
    (tmp_path / "shared").mkdir()
    bench.connect(settings={"writable": [str(tmp_path / "shared")]})
    return tmp_path / "shared" / "ledger"
