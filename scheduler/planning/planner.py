"""One planning pass: which waiting tasks go where. The server, quotes and replay all run it."""

from collections.abc import Iterable
from functools import partial
from math import inf

from scheduler.planning.ahead import Backlogs, is_short
from scheduler.planning.board import NO_PAST, Board, Past
from scheduler.planning.later import to_beat, worth_waiting
from scheduler.planning.ledger import CAPPED, NO_SEAT
from scheduler.planning.load import Held
from scheduler.planning.options import Free, Option, when_in_service
from scheduler.planning.order import Order
from scheduler.planning.packing import Packer
from scheduler.planning.placement import Share
from scheduler.planning.requests import request_for
from scheduler.planning.reserving import Reservations
from scheduler.planning.site import Lane, Node, Resource, Site
from scheduler.planning.terms import count
from scheduler.planning.turn import Decision, Plan, Turn
from scheduler.planning.waits import Why, why_waiting

MOST_DECISIONS = 500  # in one pass, so that the first start while the next are planned


def plan(
    site: Site, lanes: Iterable[Lane], held: Iterable[Held], now: float, past: Past = NO_PAST
) -> Plan:
    return Pass(Board(site, lanes, held, past), now).run()


class Pass:
    def __init__(self, board: Board, now: float, simulated: bool = False) -> None:
        """Simulated time has no pilots, no waiting at runners, and no one to be told why."""
        self.board, self.now, self.simulated = board, now, simulated
        self.timeline, self.load, self.room = board.timeline, board.timeline.load, board.room
        self.timeline.begin(now)
        self.plan, self.reservations = Plan(), Reservations(board)
        self.packer: Packer | None = None
        self.backlogs: Backlogs | None = None
        lanes = [] if simulated else [turn.lane for turn in board.turns.values()]
        if lanes and self.room:
            self.packer = Packer(board.site, self.load, self.room, now)
            self.plan.pilots = self.packer.new
        if lanes and (board.ahead or any(map(is_short, lanes))):
            self.backlogs = Backlogs(board.site, board.ahead, lanes)

    def run(self) -> Plan:
        board = self.board
        if self.packer:
            for turn in board.turns.values():
                turn.meet_pilots(self.packer)
        only_now, free = not (self.room or self.backlogs), board.free_cores()
        # With no one to be told why, a lane that is wider than what is free needs no look.
        brisk = self.simulated and only_now and not any(t.lane.urgent for t in board.turns.values())
        if brisk and min([turn.least for turn in board.turns.values()], default=0) > free:
            return self.plan
        order = Order(board, self.now)
        for turn in order:
            if turn.lane.not_before > self.now:
                self.reservations.reserve_ahead(turn)
                continue
            turn.why = board.ledger.bar(turn.lane.demand.package, turn.lane.person, turn.fewest)
            if turn.why or (only_now and turn.least > free) or not self._place(turn):
                self._block(turn)
                if not board.policy.backfills:
                    break
                if self.timeline.booked:
                    order.pass_a_reservation(free if brisk else inf)
                continue
            turn.advance(self.now)
            if turn.task is None:
                del board.turns[turn.lane.id]
            order.served(turn)
            free = board.free_cores()
            if len(self.plan.decisions) == MOST_DECISIONS or (brisk and not free):
                break
        self.plan.preempted = self.reservations.end()
        return self.plan

    def _place(self, turn: Turn) -> bool:
        """A task goes back to a node where it has failed only if no other has room."""
        shunned, most = turn.lane.demand.shunned, self.reservations.most_cores(turn)
        for way in (self._start, self._queue):
            for turn.avoiding in (shunned, ()) if shunned else ((),):
                if way(turn, most):
                    return True
                if turn.why and turn.why[0] != "headroom":
                    return False
            if way == self._start and self.reservations.preempt(turn):
                return False
        return False

    def _start(self, turn: Turn, most: int | None) -> bool:
        if option := self._with_room(turn, most):
            turn.why = None
            queued = self._in_a_queue(turn, most) if to_beat(option) > 0 else []
            sooner = (each for each in queued if each.seconds and each.seconds < to_beat(option))
            return self._decide(turn, next(sooner, option), most)
        if self.backlogs is None:
            return False
        seconds: float | None = 0
        if not (option := self.backlogs.in_front(turn, self.board.ledger.running, most)):
            option, seconds = self.backlogs.behind(turn, most), turn.lane.recent_seconds
        if option:
            held = turn.holding(option, self.now, seconds)
            self.board.hold(held)
            self.backlogs.add(held)
            self.plan.decisions.append(Decision(held.task, turn.lane, option, held))
        return option is not None

    def _with_room(self, turn: Turn, most: int | None) -> Option | None:
        """The best place that is free now, and that no reservation needs before the task ends."""
        timeline = self.timeline
        # Short tasks keep their order by going behind those that already wait at a runner.
        behind = self.backlogs.used if self.backlogs and is_short(turn.lane) else ()

        def free(room: Free, resource: Resource, node: Node) -> Share:
            shut = resource.needs_a_job and not self._takes_a_job(turn, resource)
            return (
                Share(node.name, 0)
                if shut or (resource.key, node.name) in behind
                else room(resource, node)
            )

        def leaves_reservations(option: Option) -> bool:
            pairs = zip(option.holds(turn.lane.demand.exclusive), option.nodes(), strict=True)
            head = turn.head_on(option)
            return all(s.within(timeline.free(option.resource, n, head)) == s for s, n in pairs)

        rooms: list[Free] = [partial(timeline.free, head=turn.head)]
        # Where its length depends on its place, the place is chosen first.
        if varies := timeline.booked and turn.lane.timing:
            rooms = [self.load.free, partial(timeline.free, head=None)]
        for room in rooms:
            for option in turn.options(partial(free, room), most, self.load):
                if not varies or leaves_reservations(option):
                    if not self._takes_headroom(turn, option):
                        return option
                    words = f"Waiting its turn: {option.resource.name} keeps room for short tasks."
                    turn.why = "headroom", words
        return None

    def _takes_headroom(self, turn: Turn, option: Option) -> bool:
        resource, person, board = option.resource, turn.lane.person.id, self.board
        if resource.batch or turn.lane.urgent or not board.pace.others_run_short(person, self.now):
            return False
        alone = board.ledger.handed.people[person] == board.ledger.handed.total
        headroom = board.policy.headroom(turn.head_on(option), resource.capacity)
        return not alone and self.load.cores(resource) - option.cores < headroom

    def _queue(self, turn: Turn, most: int | None) -> bool:
        """Let it wait in a batch system's own queue."""
        return any(self._decide(turn, option, most) for option in self._in_a_queue(turn, most)[:1])

    def _in_a_queue(self, turn: Turn, most: int | None) -> list[Option]:
        # No batch system is simulated, so there a job must be kept behind our own work.
        room = self.load.not_ours if self.simulated else when_in_service

        def free(resource: Resource, node: Node) -> Share:
            takes = self._takes_a_job(turn, resource) and not turn.avoids(resource, node)
            return room(resource, node) if takes else Share(node.name, 0)

        options = turn.prospects.options(free, most) if self.room else []
        return sorted(map(Option.queued, options), key=lambda option: option.rank)

    def _takes_a_job(self, turn: Turn, resource: Resource) -> bool:
        pool = turn.pools.get(resource.name)
        return self.room[resource.name] > 0 and not (pool and pool.binding)

    def _decide(self, turn: Turn, option: Option, most: int | None) -> bool:
        lane, resource, request = turn.lane, option.resource, None
        if later := worth_waiting(turn, option, self.timeline, most):
            there = f"{count(later.cores, 'core')} on {later.resource.name}"
            here = f"{option.cores} on {resource.name}"
            words = f"Waiting for {there}, where it should be done sooner than with {here} now."
            turn.why = "waiting_for_better", words
            return False
        held = turn.holding(option, self.now)
        self.board.hold(held, turn.head_on(option))
        if resource.needs_a_job:
            self.room[resource.name] -= 1
            usable = [node for node in option.usable if not turn.avoids(resource, node)]
            request = request_for(lane.demand, resource, usable, option.shares, lane.priority)
        needs = turn.prospects.seconds
        self.plan.decisions.append(Decision(held.task, lane, option, held, request, needs))
        return True

    def _block(self, turn: Turn) -> None:
        if not turn.why:
            self.reservations.preempt(turn)
        if not self.simulated:  # before its own reservation could look like another's
            self._wait(turn)
        if not turn.why:
            self.reservations.reserve(turn)
        self.reservations.keep_allowance(turn)

    def _wait(self, turn: Turn) -> None:
        """Note why, and see that pilots come for it and nothing is handed ahead of it."""
        self.plan.waits[turn.lane.id] = code, _ = (
            turn.why
            or self._ask_for_pilots(turn)
            or self._behind_a_reservation(turn)
            or why_waiting(turn.prospects, self.load)
        )
        if self.backlogs and code not in (NO_SEAT, CAPPED):
            self.backlogs.close(turn)

    def _ask_for_pilots(self, turn: Turn) -> Why | None:
        """Gives the reason, if there is one to wait for."""
        lane, why = turn.lane, None
        for name, pool in turn.pools.items():
            if not (pool.binding and self.packer):
                continue
            fits = turn.in_pilots.fits if turn.in_pilots else ()
            taken = sum(r.capacity - self.load.cores(r) for r, _, _ in fits if r.name == name)
            more = self.board.ledger.at_once(lane.demand.package, lane.person, pool.option.cores)
            usable = taken + more * pool.option.cores
            self.packer.grow(lane, pool, turn.left, turn.prospects.seconds, usable)
            if pool.pilots or any(each.pool == pool.key for each in self.packer.new):
                words = f"Waiting for room in a pilot job on {name}, which short tasks share."
                why = "waiting_for_pilot", words
        return why

    def _behind_a_reservation(self, turn: Turn) -> Why | None:
        for option in turn.options(self.load.free, 0, self.load) if self.timeline.booked else ():
            if any((option.resource.key, s.node) in self.timeline.booked for s in option.shares):
                name = option.resource.name
                return (
                    "reserved",
                    f"Waiting its turn: {name} keeps its free cores for another task.",
                )
        return None
