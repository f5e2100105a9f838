import base64
import dataclasses
import itertools

import pytest

from providers.interface import Context, kinds
from tests.live import kill, processes_in, until


class Bench:
    """One provider with a node of four cores, driven as the cycle drives it."""

    def __init__(self, kind, folder):
        self.data = folder / "data"
        self.data.mkdir()
        self.kind, self.numbers = kind, itertools.count()
        self.nodes = [{"node": "n", "cores": 4, "memory_mb": 4000, "gpus": 2}]
        self.context = Context("key", {}, "", self.data, [str(self.data)])
        self.provider = kind(self.context)

    def connect(self, **changes):
        self.context = dataclasses.replace(self.context, **changes)
        self.provider = self.kind(self.context)
        return self.provider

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
            "programs": argv[:1] if argv else [],
            "readable": [],
            "kin": None,
            **fields,
        }

    def launch(self, *offers):
        self.provider.poll()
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
                with self.provider.open(name, "stdout") as file:
                    text = file.read().decode()
            except FileNotFoundError:
                return None
            return text.strip() if text.endswith("\n") else None

        return until(line)

    @staticmethod
    def text(record, path="stdout"):
        return base64.b64decode(record["files"][path]).decode()


@pytest.fixture(params=["direct"])
def bench(request, tmp_path):
    made = Bench(kinds()[request.param], tmp_path)
    yield made
    kill(processes_in(tmp_path))


@pytest.fixture
def ledger(bench, tmp_path):
    """A file outside the attempts' folders that they may write."""
    (tmp_path / "shared").mkdir()
    bench.connect(settings={"writable": [str(tmp_path / "shared")]})
    return tmp_path / "shared" / "ledger"
