"""The queue policy: who goes first, who may pass a reservation, and what is kept free.

Short and narrow work goes first, because waiting hurts it most and it delays others least. A lane's
age is its wait as a part of the site's patience. At 1 it is late, and goes before all that are not,
but for very short work. Soon after, it goes before that too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scheduler.planning.estimate import Estimate
from scheduler.planning.pace import Pace

WIDTH_POWER = 0.65  # under 1, as a wide task has to block the machine at some time anyway
LEAST_STANDING = 0.05  # smaller parts are all alike, and fairness weighs about 40 to 1 at most
AGEING = 10.0  # by the time it is late, a lane has gained e to this power
USE_SLOWS_AGEING = 0.4  # so that the lighter user goes first among the late too
QUICK = 0.003  # of the patience; such tasks cost the late little, and would lose most behind them
PRESSING = 1.3  # from this age quick tasks wait too, so that a stream of them starves nobody

PATIENCE_LONGEST = 1.1  # even first come first served waits for the longest run
PATIENCE_MEANS = 7  # mean runs; at most one for each core, as a small machine empties soon
MOST_BACKLOG = 20  # longest runs, at most one for each core, so that a growing queue starves nobody
CROWD_POWER = 0.25  # wide tasks that wait together can share one emptying of the machine
KEPT_AGE = 1.0  # what the next task of a lane inherits at most, so that an old flood is not ancient
NEWCOMER_AGE = 1.25 * PRESSING  # before any flood that is being served, even of quick tasks
WIDTH_SPEEDS_AGEING = 2.6  # a wide task still has to wait for the machine to empty once it is late
SERVED_WIDTHS = 2  # or a person's narrower tasks would keep undoing the wait of their wide one
OVERDUE = 2.6  # from this age no delay to a reservation is risked
CAUTION = 2.0  # and those that pass it are taken to need this many times their estimate, or more

LATE_SLIP = 0.25  # the part of the time to a late lane's reservation that it may expect to lose
BOLDNESS = 4.0  # the harm to a reservation that one unit of gain may cost
BLOCKED_PART = 0.4  # a task that does not pass also waits for about this part of the reserved one
AGE_GUARD = 2.0  # a reservation's harm counts e to this power more by the time it is late
OVERRUN = 4.0  # a run that has outlived its estimate is given this many times its age

MOST_HEADROOM = 0.05  # of the machine; in whole cores, so none on a small one
HEADROOM_FROM = 500.0  # seconds; shorter tasks give their cores back soon enough
HEADROOM_SLOPE = 0.012  # of the machine, for each factor of e in length
HEADROOM_AGEING = 8.0  # factors of e that a lane is let off by the time it is late

UNKNOWN_SECONDS = 60.0  # for a site that has run nothing yet

Key = tuple[float, ...]


@dataclass(slots=True)
class Head:
    """The first task of a lane."""

    cores: int
    wall_time: float | None
    estimate: Estimate
    guessed: bool  # it has no estimate of its own
    priority: int = 0
    cost: float = 0  # from `Policy.cost`, whenever the estimate changes
    age: float = 0  # from `Policy.age`, in each pass


@dataclass(slots=True)
class Standing:
    """A person's place at the site. The parts are divided by the person's weight."""

    held: float = 0  # part of the capacity
    used: float = 0  # part of everyone's core-seconds, which fade
    idle: float = math.inf  # seconds since their last task ended


@dataclass(frozen=True, slots=True)
class Moment:
    """What holds for a whole pass."""

    now: float
    capacity: int
    patience: float
    share: float  # 1 over the summed weights of those who wait; infinite for one alone


class Policy:
    """The default. A pass starts heads by rising `key`, and the first blocked one is reserved."""

    backfills = True
    renews = True  # a person's waiting lanes are estimated anew whenever one of their tasks ends

    def guess(self, wall_time: float | None, pace: Pace) -> Estimate:
        """For a task with no estimate: like the site's latest runs, give or take a lot."""
        limit = wall_time or math.inf
        seconds = min(pace.mean or UNKNOWN_SECONDS, limit)
        return Estimate(seconds, seconds / 4, min(seconds * 4, limit), "the site's latest runs")

    def cost(self, cores: int, estimate: Estimate) -> float:
        """The logarithm of what a task takes from others over what waiting does to it."""
        taken = WIDTH_POWER * math.log(cores) + math.log(estimate.mean)
        return taken - math.log(estimate.haste)

    def patience(
        self,
        pace: Pace,
        drain: float,
        wanted: int,
        capacity: int,
        waiting: Sequence[tuple[Head, int]] = (),
    ) -> float:
        """`drain` is the time to the last expected end, and `wanted` the cores of all heads.

        `waiting` has each lane's head and its number of tasks.
        """
        longest = max(pace.longest, drain) or max([h.estimate.mean for h, _ in waiting], default=0)
        # In any order the last waits for all the rest, and calling them all late helps nobody.
        work = sum([tasks * h.cores * min(h.estimate.mean, longest) for h, tasks in waiting])
        backlog = min(work / capacity, min(MOST_BACKLOG, capacity) * longest)
        seconds = PATIENCE_LONGEST * longest + backlog
        seconds += min(PATIENCE_MEANS, capacity) * pace.mean + 1
        return seconds * math.pow(1 + wanted / capacity, CROWD_POWER)

    def age(
        self, head: Head, since: float, served_at: float, standing: Standing, moment: Moment
    ) -> float:
        if standing.held >= max(moment.share, SERVED_WIDTHS * head.cores / moment.capacity):
            return 0  # whoever holds their share is not being starved
        age = (moment.now - since) / moment.patience
        age = min(age, KEPT_AGE + (moment.now - served_at) / moment.patience)
        age *= 1 + WIDTH_SPEEDS_AGEING * head.cores / moment.capacity
        if head.cores == 1 and not standing.held and 2 * standing.used < moment.share < math.inf:
            # A light user's first core comes before any flood.
            age = max(age, NEWCOMER_AGE + standing.idle / moment.patience)
        return age / (1 + USE_SLOWS_AGEING * standing.used)

    def key(self, head: Head, standing: Standing, moment: Moment) -> Key:
        """The lowest goes first; of equals, the one that was submitted first."""
        quick = head.estimate.mean < QUICK * moment.patience
        if head.age >= (PRESSING if quick else 1):
            return 0 if head.age >= PRESSING else 2, -head.age, head.cost
        fairness = math.log(LEAST_STANDING + standing.held + standing.used)
        return 1 if quick else 3, head.cost + fairness - AGEING * head.age

    def length(self, estimate: Estimate, wall_time: float | None, elapsed: float) -> float:
        """How long a running task is taken to last in all. Ask again once that has passed."""
        seconds = estimate.tenths[-1]
        if seconds <= elapsed:
            seconds = elapsed * OVERRUN
        return max(elapsed + 1, min(seconds, wall_time or math.inf))

    def headroom(self, head: Head, capacity: int) -> int:
        """Cores that must stay free after a start.

        It applies only while someone else's tasks run, and `Pace.others_run_short` holds.
        """
        if head.age >= 1:
            return 0
        # A task that may well be short is among those for whom the cores are kept.
        seconds = math.sqrt(head.estimate.mean / head.estimate.haste)
        length = math.log(seconds / HEADROOM_FROM) - HEADROOM_AGEING * head.age
        return max(0, int(capacity * min(HEADROOM_SLOPE * length, MOST_HEADROOM)))

    def passing_key(self, head: Head, key: Key) -> Key:
        """The order behind the reservation."""
        return key

    def ends_before(self, head: Head, reserved: Head, gap: float) -> bool:
        """Whether it will be gone when the reservation begins, `gap` seconds from now."""
        seconds, firm = head.estimate.tenths[-1], reserved.age >= OVERDUE
        if head.guessed and (firm or reserved.priority > head.priority):
            seconds = head.wall_time or math.inf
        elif firm:  # estimates that are always too low must not keep it waiting for ever
            caution = CAUTION ** min(reserved.age / OVERDUE, 50)
            seconds = min(caution * seconds, head.wall_time) if head.wall_time else math.inf
        return seconds <= gap

    def may_delay(self, head: Head, reserved: Head, gap: float) -> bool:
        """Whether it may start although it could still hold reserved cores after `gap`."""
        if reserved.age >= OVERDUE or reserved.priority > head.priority:
            return False
        delay = sum([seconds - gap for seconds in head.estimate.tenths if seconds > gap]) / 10
        if reserved.age >= 1:
            return delay <= LATE_SLIP * gap
        guard = math.exp(AGE_GUARD * (reserved.age - min(head.age, OVERDUE)))
        harm = delay * reserved.estimate.haste * guard
        gain = head.estimate.haste * (gap + BLOCKED_PART * reserved.estimate.mean)
        return harm < BOLDNESS * gain
