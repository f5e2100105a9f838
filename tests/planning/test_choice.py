"""Which resource a task gets, and how many cores."""

from dataclasses import replace

import pytest

from providers.batch.settings import BatchSettings
from scheduler.planning.board import Board
from scheduler.planning.forecast import Line, forecast
from scheduler.planning.planner import plan
from scheduler.planning.site import Batch, Delays, Demand, Rule
from tests.planning.sites import exactly, lane, machine, running, site_of

ANY, EIGHT = Demand("p"), site_of(machine("r", 8))


def scaling(seconds, serial):
    return lambda way: seconds * (serial + (1 - serial) / way.cores)


def places(site, lanes, held=()):
    made = plan(site, lanes, held, 0)
    return [(each.option.resource.name, each.option.cores) for each in made.decisions]


def makespan(site, *lines):
    forecast(Board(site), lines, 0)
    return max(line.finish for line in lines)


def line(own, **more):
    return Line(own, own.count(), own.count(), **more)


@pytest.mark.parametrize(("serial", "cores"), [(0.05, 8), (0.7, 2), (1, 1)])
def test_a_task_gets_only_the_cores_that_it_can_use(serial, cores):
    assert places(EIGHT, [lane(1, ANY, seconds=scaling(100, serial))]) == [("r", cores)]


def test_a_full_queue_favours_efficient_widths():
    assert places(EIGHT, [lane(1, ANY, 99, scaling(100, 0.1))]) == [("r", 1)] * 8


def test_all_free_cores_means_all_whatever_the_estimate():
    site = replace(EIGHT, rules=(Rule("all", all_free_cores=True),))
    assert places(site, [lane(1, ANY, seconds=scaling(100, 1))]) == [("r", 8)]


def test_a_large_task_waits_a_moment_for_more_cores_but_not_for_long():
    large = [lane(1, ANY, seconds=scaling(8000, 0))]
    made = plan(EIGHT, large, [running(7, 60)], 0)
    assert (made.decisions, made.waits[1][0]) == ([], "waiting_for_better")
    assert places(EIGHT, large, [running(7, 9000)]) == [("r", 1)]
    assert places(EIGHT, large, [running(7)]) == [("r", 1)]


def test_the_time_to_copy_a_large_input_counts():
    site = site_of(machine("far", 8, delays=Delays(copy_per_mb=1)), machine("r", 4))
    own = lane(1, ANY, seconds=scaling(800, 0))
    assert places(site, [replace(own, input_mb=10)]) == [("far", 8)]
    assert places(site, [replace(own, input_mb=500)]) == [("r", 4)]


@pytest.mark.parametrize(("wait", "expected"), [(60, ("far", 8)), (5000, ("r", 1))])
def test_a_full_clusters_usual_wait_counts(wait, expected):
    far = machine("far", 8, batch=Batch(BatchSettings()), delays=Delays(waits=[(8, wait)]))
    site, busy = site_of(far, machine("r", 1)), [running(8, resource="far")]
    assert places(site, [lane(1, ANY, seconds=scaling(4000, 0))], busy) == [expected]


@pytest.mark.parametrize(("tasks", "best"), [(3, 30), (8, 70), (12, 100), (90, 720)])
def test_a_bag_is_spread_over_unequal_machines_for_the_shortest_makespan(tasks, best):
    site = site_of(machine("slow", 1), machine("fast", 1))
    bag = lane(1, ANY, tasks, lambda way: 10 if way.resource == "fast" else 40, workflow=1)
    assert makespan(site, line(bag)) == pytest.approx(best, rel=0.02)


def test_a_workflows_long_tasks_and_critical_path_go_first():
    def step(number, tasks, seconds, after_seconds=0):
        return lane(number, exactly(1), tasks, seconds, workflow=1, after_seconds=after_seconds)

    first = line(step(2, 1, 100, after_seconds=300))
    second = line(step(3, 1, 300), after=[first])
    assert makespan(site_of(machine("r", 2)), line(step(1, 8, 50)), first, second) == 400


def test_a_forecast_of_a_huge_queue_is_close_though_it_takes_short_cuts():
    assert makespan(EIGHT, line(lane(1, exactly(1), 10**6, 8))) == pytest.approx(10**6, rel=0.02)
    wide = site_of(machine("r", *[64] * 100))
    assert makespan(wide, line(lane(1, exactly(1), 64_000, 8))) == pytest.approx(80, rel=0.15)


def test_a_start_behind_work_of_unknown_length_is_not_foretold():
    for seconds, start in ((None, None), (50, 50)):
        own = line(lane(1, exactly(8), seconds=20))
        forecast(Board(EIGHT, held=[running(1, seconds)]), [own], 0)
        assert own.times(0) == (start, start and 70)


def test_the_last_task_keeps_the_better_place_that_was_booked_for_it():
    site = site_of(machine("r", 1), machine("slow", 2))
    two = lane(1, Demand("p", max_cores=1), 2, lambda way: 50 if way.resource == "r" else 100)
    made = plan(site, [two], [running(1, 10)], 0)
    assert (len(made.decisions), made.waits[1][0]) == (1, "waiting_for_better")
