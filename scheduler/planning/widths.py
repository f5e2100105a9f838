"""How many cores are worth giving to a task, from its estimates and from the queue."""

import math
from collections.abc import Callable

from scheduler.planning.site import Timing, Way

WORTH = 0.12  # the gain that each doubling of the cores must bring
BAG = 4  # a bag is done when its last task is, so the others count for more
NOISE_SECONDS = 0.1  # quicker runs say nothing about cores


def steps(least: int, most: int) -> list[int]:
    """The widths that are considered: doublings, and the most."""
    doublings = (least << n for n in range((most // least).bit_length()))
    return list(dict.fromkeys([*doublings, most]))


class Widths:
    """For the tasks of one lane."""

    def __init__(
        self, timing: Timing, crowding: Callable[[], float] = float, bag: bool = False
    ) -> None:
        """`crowding` is the other tasks that wait, for each core."""
        self.timing, self.crowding, self.bag = timing, crowding, bag

    def choose(self, widest: Way, least: int) -> int:
        """With no estimate, the widest."""
        per_node = -(-widest.cores // widest.nodes)
        ways = [
            widest._replace(cores=cores, nodes=-(-cores // per_node))
            for cores in steps(least, widest.cores)
        ]
        times = {w.cores: e.seconds for w, e in zip(ways, self.timing(ways), strict=True) if e}
        if len(times) < len(ways):
            return widest.cores
        crowding = self.crowding()
        if not crowding and max(times.values()) < NOISE_SECONDS:
            return widest.cores

        def cost(cores: int) -> float:
            """Its own time, and what its core-seconds delay the others by."""
            own = times[cores] * math.pow(1 + WORTH, math.log2(cores / least))
            others = crowding * cores * times[cores]
            return own + others * (BAG if self.bag else 1)

        return min(times, key=cost)
