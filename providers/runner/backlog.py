"""Offers that wait for room on their nodes, and the account of what running attempts hold."""

from __future__ import annotations

import heapq
import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Iterator

from .protocol import Hold, Offer

_AMOUNTS = ("cores", "memory_mb", "gpus")


class Backlog:
    def __init__(self) -> None:
        self.nodes: dict[str, Hold] = {}
        self.waiting: dict[str, tuple[Offer, float]] = {}
        self._lines: dict[str, list[tuple[list[int], str]]] = defaultdict(list)
        self._used: Counter[tuple[str, str]] = Counter()
        self._devices: set[int] = set()

    def add(self, offer: Offer) -> None:
        self.waiting[offer["name"]] = (offer, time.monotonic())
        heapq.heappush(self._lines[offer["holds"][0]["node"]], (offer["rank"], offer["name"]))

    def ready(self) -> Iterator[tuple[Offer, float]]:
        """Remove and give each offer that fits now, with its wait. The caller must `hold` it.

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

    def free_devices(self, holds: list[Hold]) -> list[int]:
        """The numbers of as many unused GPUs as the holds need."""
        free = (number for number in itertools.count() if number not in self._devices)
        return list(itertools.islice(free, sum(hold["gpus"] for hold in holds)))

    def hold(self, holds: list[Hold], devices: list[int]) -> None:
        self._devices.update(devices)
        self._count(holds, 1)

    def free(self, holds: list[Hold], devices: list[int]) -> None:
        self._devices.difference_update(devices)
        self._count(holds, -1)

    def _count(self, holds: list[Hold], sign: int) -> None:
        for hold in holds:
            for amount in _AMOUNTS:
                self._used[hold["node"], amount] += sign * hold[amount]  # type: ignore[literal-required]
