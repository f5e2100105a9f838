"""Offers that wait for room on their nodes, and the account of what running attempts hold."""

from __future__ import annotations

import heapq
import itertools
import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from . import linux
from .protocol import Hold, Offer

_AMOUNTS = ("cores", "memory_mb", "gpus")


class Backlog:
    def __init__(self) -> None:
        self.nodes: dict[str, Hold] = {}
        self.waiting: dict[str, tuple[Offer, float]] = {}
        self._lines: dict[str, list[tuple[list[int], str]]] = defaultdict(list)
        self._used: Counter[tuple[str, str]] = Counter()
        self._devices: set[int] = set()
        self._cores: dict[str, set[int]] = defaultdict(set)
        self._processors = sorted(os.sched_getaffinity(0)) if linux.PRESENT else []
        self.longest = 0.0  # the most time that any offer has needed

    def add(self, offer: Offer) -> None:
        self.waiting[offer["name"]] = (offer, time.monotonic())
        self.longest = max(self.longest, offer["seconds"])
        heapq.heappush(self._lines[offer["holds"][0]["node"]], (offer["rank"], offer["name"]))

    def ready(self) -> Iterator[tuple[Offer, float]]:
        """Remove and give each offer that fits now, with its wait. The caller must `take` it.

        On each node the first in rank goes first, so a wide offer is never overtaken.
        """
        for line in self._lines.values():
            while line:
                entry = self.waiting.get(line[0][1])
                if entry and not all(map(self._fits, entry[0]["holds"])):
                    break
                self.waiting.pop(heapq.heappop(line)[1], None)
                if entry:
                    yield entry[0], time.monotonic() - entry[1]

    def _fits(self, hold: Hold) -> bool:
        node = self.nodes.get(hold["node"])
        return node is not None and all(
            self._used[hold["node"], amount] + hold[amount] <= node[amount]  # type: ignore[literal-required]
            for amount in _AMOUNTS
        )

    def take(self, holds: list[Hold]) -> dict[str, Any]:
        """Hold these amounts, and number their GPUs and their cores on the first node."""
        devices = _unused(self._devices, sum(hold["gpus"] for hold in holds))
        cores = _unused(self._cores[holds[0]["node"]], holds[0]["cores"])
        claim = {"holds": holds, "devices": devices, "cores": cores}
        self.hold(claim)
        return claim

    def first_core(self, claim: dict[str, Any]) -> int:
        """The processor's own number, where the node is just what this process may use."""
        first: int = claim["cores"][0]
        exact = len(self._processors) == self.nodes[claim["holds"][0]["node"]]["cores"]
        return self._processors[first] if exact and first < len(self._processors) else first

    def hold(self, claim: dict[str, Any]) -> None:
        self._devices.update(claim["devices"])
        self._cores[claim["holds"][0]["node"]].update(claim.get("cores", ()))
        self._count(claim["holds"], 1)

    def free(self, claim: dict[str, Any]) -> None:
        self._devices.difference_update(claim["devices"])
        self._cores[claim["holds"][0]["node"]].difference_update(claim.get("cores", ()))
        self._count(claim["holds"], -1)

    def _count(self, holds: list[Hold], sign: int) -> None:
        for hold in holds:
            for amount in _AMOUNTS:
                self._used[hold["node"], amount] += sign * hold[amount]  # type: ignore[literal-required]


def _unused(used: set[int], count: int) -> list[int]:
    return list(itertools.islice((n for n in itertools.count() if n not in used), count))
