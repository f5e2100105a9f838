"""How well a replay went."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

from scheduler.planning.estimate import MOMENT
from scheduler.replay.playing import Played


@dataclass(frozen=True)
class Score:
    slowdown: float  # the mean of (wait + run) / run, where a run counts as 10 s at least
    median_wait: float
    mean_wait: float
    longest_wait: float
    use: float  # of the cores, from the first arrival to the last end


def score(played: Sequence[Played], cores: int) -> Score:
    waits = [each.start - each.job.arrival for each in played]
    slowdowns = (
        max((wait + each.seconds) / max(each.seconds, MOMENT), 1)
        for wait, each in zip(waits, played, strict=True)
    )
    span = max(e.start + e.seconds for e in played) - min(e.job.arrival for e in played)
    used = sum(each.seconds * each.option.cores for each in played)
    return Score(
        fmean(slowdowns), median(waits), fmean(waits), max(waits), used / (cores * span or 1)
    )
