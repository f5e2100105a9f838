"""Order, reservations, fair shares, caps and seats, mostly in simulated time."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.planning.board import Past
from scheduler.planning.limits import limit_for
from scheduler.planning.options import Prospects
from scheduler.planning.placement import Share
from scheduler.planning.planner import plan
from scheduler.planning.policy import Policy
from scheduler.planning.site import Demand, Node, Person, Team
from scheduler.replay.playing import Job, Predictor, play
from tests.planning.sites import about, demands, exactly, lane, machine, running, site_of, sites

TWO, FOUR = site_of(machine("r", 2)), site_of(machine("r", 4))


class Guessing(Predictor):
    """It takes a job's `kind` for its seconds on one core, whatever they are."""

    def estimate(self, job, now):
        return job.kind and about(job.kind)

    def timing(self, job):
        return job.kind and (lambda ways: [about(job.kind / way.cores**0.7) for way in ways])


def job(number, arrival, person, demand, seconds, guess=None, priority=0):
    return Job(number, arrival, person, demand, lambda way: seconds, priority, guess)


def flood(person, count, seconds=2, every=0.0, known=True):
    first, guess = person.id * 10**6, seconds if known else None
    return [job(first + n, n * every, person, exactly(1), seconds, guess) for n in range(count)]


def played(site, jobs):
    return {each.job.id: each for each in play(site, jobs, Policy(), Guessing())}


def chosen(site, lanes, held=(), used=()):
    return [each.task for each in plan(site, lanes, held, 0, Past(used)).decisions]


PEOPLE = [
    Person(1),
    Person(2, max_cores=3),
    *(Person(n, team=Team(1, max_cores=5)) for n in (3, 4)),
]
times = st.integers(1, 3000)
arrivals = st.tuples(
    st.integers(0, 300),
    st.sampled_from(PEOPLE),
    demands,
    times,
    st.none() | times,
    st.integers(0, 2),
)


@settings(max_examples=120)
@given(sites(), st.lists(arrivals, min_size=1, max_size=25), st.sampled_from([1, 3, 99]))
def test_all_that_can_run_does_and_nothing_is_ever_overbooked(site, rows, seats):
    site = replace(site, seats={"p": seats})
    jobs = [job(number, *row) for number, row in enumerate(rows)]
    runs = played(site, jobs)
    assert set(runs) == {j.id for j in jobs if Prospects(site, j.demand, j.person).possible}
    for run in runs.values():
        alive = [r for r in runs.values() if r.start <= run.start < r.start + r.seconds]
        assert len(alive) <= seats and run.start >= run.job.arrival
        assert sum(r.option.cores for r in alive if r.job.person.max_cores) <= 3
        assert sum(r.option.cores for r in alive if r.job.person.team) <= 5
        assert run.job.demand.min_cores <= run.option.cores <= (run.job.demand.max_cores or 99)
        for node in run.option.nodes():
            limit, held = limit_for(site, "p", node), Share(node.name, 0)
            assert run.option.cores <= limit.max_cores and len(run.option.shares) <= limit.max_nodes
            for other in (r for r in alive if r.option.resource is run.option.resource):
                for share in other.option.holds(other.job.demand.exclusive):
                    held = held.plus(share) if share.node == node.name else held
            assert held.cores <= node.cores and held.gpus <= node.gpus
            assert held.memory_mb <= (node.memory_mb or held.memory_mb)


@settings(max_examples=25)
@given(
    st.integers(2, 6),
    st.sampled_from([2, 50, 4000]),
    st.sampled_from([None, 0.05, 1, 20]),
    st.sampled_from([1, 2]),
    st.sampled_from([{}, {"seats": {"p": 2}}]),
)
def test_a_wide_long_task_starts_whatever_keeps_arriving(cores, seconds, error, owner, more):
    """The stream alone would keep the machine full for 200 of its run times."""
    stream = flood(Person(1), 200 * (cores + 1), seconds, every=seconds / (cores + 1))
    stream = [replace(each, kind=error and seconds * error) for each in stream]
    wide = job(1, 3.3 * seconds, Person(owner), exactly(cores), 100 * seconds, 100 * seconds)
    start = played(site_of(machine("r", cores), **more), [*stream, wide])[1].start
    assert start < 100 * seconds * max(error or 1, 1) and start < 199 * seconds


def test_a_short_task_goes_before_a_long_one_that_came_first():
    assert chosen(TWO, [lane(1, exactly(2), 1, 9000), lane(2, exactly(2), 1, 30)]) == [200]


def test_only_what_ends_in_time_or_fits_beside_goes_before_a_reservation():
    def passing(wide, seconds):
        lanes = [lane(1, exactly(wide), 1, 50, priority=1), lane(2, exactly(1), 3, seconds)]
        made = plan(FOUR, lanes, [running(2, 1000)], 0)
        return len(made.decisions), made.waits[2][0]

    assert passing(4, 100) == (2, "waiting_for_cores")
    assert passing(4, 50_000) == (0, "reserved")
    assert passing(3, 50_000) == (1, "reserved")


def test_a_wait_for_a_gpu_keeps_only_its_own_cores_free():
    site = site_of(replace(machine("r"), nodes=(Node("n0", 4, gpus=1),)))
    holder = replace(running(1, 100), shares=(Share("n0", 1, gpus=1),))
    lanes = [lane(1, exactly(2, gpus=1), priority=1), lane(2, exactly(1), 3, 50_000)]
    assert chosen(site, lanes, [holder]) == [200, 201]


def test_whoever_has_used_less_goes_first():
    lanes = [lane(n, exactly(2), person=Person(n)) for n in (1, 2)]
    assert chosen(TWO, lanes, used=[(1, 0, 5000, 0), (2, 0, 100, 0)]) == [200]


def cores_had(people):
    runs = played(site_of(machine("r", 12)), [j for each in people for j in flood(each, 300, 600)])
    first = sorted(runs.values(), key=lambda run: run.start)[:300]
    return [Counter(run.job.person for run in first)[each] for each in people]


def test_people_get_cores_by_their_weights():
    assert cores_had([Person(1, weight=3), Person(2)]) == pytest.approx([225, 75], rel=0.1)


def test_a_large_group_gets_no_more_than_a_small_one():
    people = [*(Person(n, team=Team(1)) for n in (1, 2, 3)), Person(4, team=Team(2))]
    assert cores_had(people) == pytest.approx([50, 50, 50, 150], rel=0.15)


@pytest.mark.parametrize("guess", [None, 36_000])
@pytest.mark.parametrize("flooders", [1, 3])
def test_a_newcomer_takes_the_next_free_core_from_a_flood(flooders, guess):
    floods = [each for n in range(flooders) for each in flood(Person(n + 1), 700)]
    assert played(FOUR, [*floods, job(1, 201, Person(9), exactly(1), 9, guess)])[1].start <= 204


def test_a_cap_narrows_a_task_and_then_holds_it_with_the_reason():
    capped = lane(1, Demand("p"), 2, person=Person(9, max_cores=3))
    made = plan(FOUR, [capped], [running(1)], 0)
    assert [each.option.cores for each in made.decisions] == [2]
    assert made.waits[1] == (
        "core_cap",
        "Waiting for other tasks to end: its owner holds 3 of the 3 cores allowed at one time.",
    )


def test_seats_count_across_resources_and_what_waits_at_a_runner():
    site = site_of(machine("r", 2), machine("s", 2), seats={"p": 3})
    made = plan(
        site, [lane(1, exactly(1), 9, recent_seconds=0.01)], [running(1, ahead_seconds=1)], 0
    )
    assert (len(made.decisions), made.waits[1][0]) == (2, "waiting_for_licence")


def test_a_lane_is_not_told_that_it_waits_behind_its_own_reservation():
    ahead = running(1, person=1, ahead_seconds=1, count=8)
    made = plan(FOUR, [lane(1, exactly(1), 9, recent_seconds=1)], [ahead], 0)
    assert made.waits[1][0] == "waiting_for_cores"


def test_a_task_whose_memory_fits_only_on_few_cores_starts():
    nodes = Node("n0", 3, 9000), Node("n1", 3, 1000)
    site = site_of(replace(machine("r"), nodes=nodes), max_nodes=2)
    demand = Demand("p", min_cores=3, nodes=2, memory_mb=3000)
    assert chosen(site, [lane(1, demand)]) == [100]


def test_a_task_whose_gpus_take_two_nodes_gets_a_reservation():
    nodes = Node("n0", 2, gpus=1), Node("n1", 2, gpus=1)
    site = site_of(replace(machine("r"), nodes=nodes), max_nodes=2)
    lanes = [lane(1, Demand("p", gpus=2), priority=1), lane(2, exactly(2), 1, 50_000)]
    assert chosen(site, lanes, [running(2, 100)]) == []
