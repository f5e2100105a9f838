from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.planning.board import Board
from scheduler.planning.forecast import Line, forecast
from scheduler.planning.site import Delays, Person
from tests.planning.sites import cluster, exactly, lane, machine, running, site_of


def finish(site, tasks, person=None, held=(), **more):
    line = Line(lane(1, exactly(1), 1, lambda way: 100, person), tasks, tasks)
    forecast(Board(site, held=held), [line], 0, **more)
    return line.finish


def test_lines_that_nothing_tells_apart_go_in_their_order():
    lines = [Line(lane(1, exactly(1), 1, 100), 1, 1) for _ in range(3)]
    forecast(Board(site_of(machine("r", 1))), lines, 0)
    assert [line.finish for line in lines] == [100, 200, 300]


@settings(max_examples=20)
@given(st.integers(1, 60), st.sampled_from([0, 4]), st.sampled_from([(), [(1, 5)]]))
def test_a_cluster_runs_no_more_at_one_time_than_it_has_cores(tasks, busy, waits):
    far = cluster("r", 4, delays=Delays(waits=waits))
    far = replace(far, nodes=(replace(far.nodes[0], busy_cores=busy),))
    rounds = -(-tasks // 4)
    assert 100 * rounds <= finish(site_of(far), tasks) <= 100 * rounds * (2 if busy else 1)


def test_a_full_batch_queue_gets_room_again():
    far = cluster("r", 4)
    far = replace(far, batch=replace(far.batch, waiting=far.batch.settings.max_waiting))
    assert finish(site_of(far), 1, held=[running(4, 50)]) == 150


@pytest.mark.parametrize(("person", "seats"), [(Person(1, max_cores=2), {}), (None, {"p": 2})])
def test_what_is_past_the_effort_still_keeps_to_caps_and_seats(person, seats):
    site = site_of(machine("r", 100), seats=seats)
    assert finish(site, 1000, person, effort=100) == pytest.approx(50_000, rel=0.01)
