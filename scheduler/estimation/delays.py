"""What a resource adds to a run: the wait in its own queue, and the time for copies."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from scheduler.planning.site import Delays

LATEST = 20  # waits of each width; a queue's state is soon out of date


class Seen(NamedTuple):
    cores: int
    wait_seconds: float | None
    copy_seconds: float | None
    input_mb: float


def learn(seen: Sequence[Seen], earlier: Delays) -> Delays:
    """From runs on one resource, the newest first. What they say nothing of stays as it was."""
    by_width: dict[int, list[float]] = defaultdict(list)
    for each in seen:
        if each.wait_seconds is not None:
            by_width[1 << each.cores.bit_length() - 1].append(each.wait_seconds)
    waits = {int(cores): seconds for cores, seconds in earlier.waits}
    waits |= {cores: median(own[:LATEST]) for cores, own in by_width.items()}
    latest = sorted(wait for own in by_width.values() for wait in own[:LATEST])
    copies = [(each.input_mb, each.copy_seconds) for each in seen if each.copy_seconds is not None]
    fixed, per_mb = (
        _line(sorted(copies), earlier) if copies else (earlier.copy, earlier.copy_per_mb)
    )
    prompt = latest[len(latest) // 5] if latest else earlier.prompt
    return Delays(fixed, per_mb, prompt, sorted(waits.items()))


def _line(copies: list[tuple[float, float]], earlier: Delays) -> tuple[float, float]:
    """The rate comes from the large inputs; small ones measure only the fixed part."""
    large_mb = max(copies[-1][0] / 4, 1)
    small = [seconds for mb, seconds in copies if mb < large_mb / 4]
    fixed = median(small) if small else earlier.copy
    rates = [max(seconds - fixed, 0) / mb for mb, seconds in copies if mb >= large_mb]
    if not rates:
        return median(seconds for _, seconds in copies), earlier.copy_per_mb
    return fixed, median(rates)
