"""Urgent and preemptible tasks, clusters and closed nodes, in simulated time."""

from dataclasses import replace
from functools import partial

from hypothesis import given, settings
from hypothesis import strategies as st

from providers.batch.settings import BatchSettings
from scheduler.planning.board import Board
from scheduler.planning.options import Prospects, when_in_service
from scheduler.planning.placement import cores_of
from scheduler.planning.simulation import Simulation
from scheduler.planning.site import Batch, Person, Team
from tests.planning.sites import demands, lane, sites

URGENT = 3
PEOPLE = [Person(1), Person(2, max_cores=4), *(Person(n, team=Team(1, "", 1, 6)) for n in (3, 4))]


class Checked(Simulation):
    """A task that was preempted comes again."""

    def __init__(self, site, arrivals):
        super().__init__(Board(site), 0)
        self.arrivals, self.done, self.lanes = arrivals, set(), 0
        for task, (at, *_) in enumerate(arrivals):
            self.at(at, partial(self.arrive, task))

    def arrive(self, task):
        at, person, demand, priority, seconds, known, slack = self.arrivals[task]
        urgent, self.lanes = priority == URGENT, self.lanes + 1
        demand = replace(demand, deadline=slack and at + slack if urgent else None)
        own = lane(self.lanes, demand, 1, known and seconds, person, priority=priority)
        self.board.enter(replace(own, tasks=[task], urgent=urgent, waiting_since=at))

    def started(self, decision):
        assert all(node.in_service for node in decision.option.nodes())
        return decision.held.began + self.arrivals[decision.task][4]

    def ended(self, held):
        if held.leaving:
            assert held.preemptible and held.priority < URGENT
            self.arrive(held.task)
        else:
            self.done.add(held.task)

    def check(self):
        board, held = self.board, list(self.board.timeline.held)
        assert len(held) <= board.site.seats["p"]
        assert sum(cores_of(each.shares) for each in held if each.person == 2) <= 4
        assert sum(cores_of(each.shares) for each in held if each.team) <= 6
        for resource in board.site.resources:
            for room in board.timeline.load.left(resource).values():
                assert min(room.cores, room.memory_mb, room.gpus) >= 0


@st.composite
def troubled_sites(draw):
    site = draw(sites())
    first, second = site.resources
    closed = draw(st.sampled_from([{}, {"available": False}, {"down": True}, {"clear_seconds": 9}]))
    first = replace(first, nodes=(replace(first.nodes[0], **closed), *first.nodes[1:]))
    second = replace(second, **draw(st.sampled_from([{}, {"pause": "off"}, {"batch": QUEUE}])))
    return replace(site, resources=(first, second), seats={"p": draw(st.sampled_from([2, 99]))})


QUEUE = Batch(BatchSettings(max_waiting=2))
arrivals = st.tuples(
    st.integers(0, 300),
    st.sampled_from(PEOPLE),
    st.builds(replace, demands, preemptible=st.booleans()),
    st.sampled_from([1, URGENT, 0]),
    st.integers(1, 3000),
    st.booleans(),
    st.sampled_from([None, 100, 5000]),
)


@settings(max_examples=80)
@given(troubled_sites(), st.lists(arrivals, min_size=5, max_size=20))
def test_all_that_has_a_place_in_service_ends_within_the_limits(site, rows):
    simulation = Checked(site, rows)
    while simulation.step():
        simulation.check()
        assert simulation.lanes < 10 * len(rows)
    assert simulation.done >= {
        task
        for task, (_, person, demand, *_) in enumerate(rows)
        if Prospects(site, demand, person).options(when_in_service)
    }
