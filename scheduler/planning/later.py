"""Whether a task would be done sooner by waiting for a faster or a wider place."""

from typing import NamedTuple

from scheduler.planning.options import Fit, Option, exactly, when_in_service
from scheduler.planning.timeline import Slot, Timeline
from scheduler.planning.turn import Turn
from scheduler.planning.widths import steps

GAIN, LEAST_GAIN_SECONDS = 0.1, 1.0  # a place in the hand is worth this much
MOST_BOOKED = 32  # of one lane in one pass


class Later(NamedTuple):
    seconds: float  # until it would be done
    slot: Slot
    option: Option


def to_beat(option: Option) -> float:
    return (option.seconds or 0) * (1 - GAIN) - LEAST_GAIN_SECONDS


def worth_waiting(
    turn: Turn, offered: Option, timeline: Timeline, most: int | None
) -> Option | None:
    """The lane's tasks book the better places in turn. None if a task is left for this one."""
    if turn.booked and len(turn.booked) >= turn.left:
        return turn.booked[-1]
    beat = to_beat(offered)
    # It never waits for longer than it would have run.
    if timeline.now - max(turn.since, turn.served_at) >= beat or beat <= 0 or turn.is_rigid:
        return None
    ideals = [each for each in turn.prospects.options(when_in_service, most) if each.estimate]
    while True:
        later = min(_places(turn, ideals, timeline, beat), key=lambda x: x.seconds, default=None)
        if later is None:
            return None
        option, others = later.option, turn.left - len(turn.booked) - 1
        assert option.estimate
        if others + len(turn.booked) > MOST_BOOKED:  # too many to place one by one
            rounds = others * option.cores / max(option.resource.capacity, 1)
            if later.seconds + rounds * option.estimate.seconds > beat:
                return None
            others = 0
        timeline.book(option.resource, later.slot, option.estimate.seconds, turn.head_on(option))
        turn.booked = [*turn.booked, option]
        if others <= 0:
            return option


def _places(turn: Turn, ideals: list[Option], timeline: Timeline, beat: float) -> list[Later]:
    found = []
    for ideal in ideals:
        if ideal.resource.needs_a_job or (ideal.seconds or 0) >= beat:
            continue
        for cores in reversed(steps(ideal.terms.least, ideal.cores)):
            fit = Fit(ideal.resource, ideal.terms, ideal.usable)
            narrowed = fit._replace(terms=exactly(fit.terms, cores))
            slot = timeline.earliest(narrowed, turn.lane.demand, ideal.seconds or 0)
            if slot and slot.known and slot.start > timeline.now:
                option = turn.prospects.option(fit, slot.shares)
                if option.seconds is None or option.seconds >= beat:
                    break
                found.append(Later(slot.start - timeline.now + option.seconds, slot, option))
    return [each for each in found if each.seconds < beat]
