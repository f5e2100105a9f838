"""Pilots and jobs, through the planner."""

from collections import Counter
from dataclasses import replace
from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from providers.batch.settings import BatchSettings
from scheduler.planning.packing import seconds_needed
from scheduler.planning.placement import whole
from scheduler.planning.planner import plan
from scheduler.planning.site import (
    Batch,
    Demand,
    Installation,
    Lane,
    Limit,
    Node,
    Person,
    Pilot,
    Resource,
    Site,
)

TASKS = 30
ONE = Demand("p", max_cores=1)


def cluster(nodes, waiting=0, **settings):
    batch = Batch(BatchSettings(**settings), waiting=waiting)
    resource = Resource("far", tuple(nodes), (Installation(1, "p"),), batch=batch)
    return Site((resource,), {"p": (Limit("p", frozenset(), 8, 2, "row"),)})


def changed(site, **fields):
    (resource,) = site.resources
    own = {"nodes": tuple(fields.pop("nodes", resource.nodes))}
    own["batch"] = replace(resource.batch, **fields)
    return replace(site, resources=(replace(resource, **own),))


def lane(demand, seconds=10, number=0, **fields):
    tasks, person = range(number * 100, number * 100 + TASKS), Person(number, superuser=True)
    return Lane(number, demand, person, tasks, usual_seconds=seconds, count=lambda: TASKS, **fields)


def started(site, made, seconds_left=inf):
    """The site once the plan's pilots run where they were meant to."""
    batch = site.resources[0].batch
    pilots = [
        Pilot(
            f"jf{len(batch.pilots) + n}",
            *(new.pool, new.lane, new.size.node, new.size.cores, new.size.memory_mb),
            running=True,
            wall_time=new.request.wall_time,
            seconds_left=min(seconds_left, new.request.wall_time or inf),
        )
        for n, new in enumerate(made.pilots)
    ]
    return changed(site, pilots=(*batch.pilots, *pilots))


@st.composite
def clusters(draw):
    sizes = st.tuples(st.integers(1, 8), st.sampled_from([0, 500, 4000]), st.integers(1, 3))
    nodes = [
        Node(f"n{n}", cores, memory_mb, sockets=sockets, busy_cores=draw(st.integers(0, cores)))
        for n, (cores, memory_mb, sockets) in enumerate(draw(st.lists(sizes, max_size=4)))
    ]
    packing = {
        "unit": draw(st.sampled_from(["cores", "cores", "sockets", "nodes"])),
        "min": draw(st.sampled_from([0, 0, 1, 3])),
        "max": draw(st.none() | st.integers(0, 9)),
        "wall_time": draw(st.sampled_from([None, 60, 3600])),
    }
    nodes = [replace(node, down=draw(st.integers(0, 5)) == 5) for node in nodes]
    return cluster(nodes, packing=packing, max_waiting=draw(st.integers(1, 6)))


@st.composite
def queues(draw):
    demands = st.builds(
        Demand,
        st.just("p"),
        min_cores=st.integers(1, 4),
        max_cores=st.none() | st.just(4),
        memory_mb=st.sampled_from([0, 0, 700, 4000]),
        wall_time=st.sampled_from([None, None, 30, 100]),
    )
    lengths = st.sampled_from([None, 0.5, 10, 500])
    wanted = draw(st.lists(st.tuples(demands, lengths), min_size=1, max_size=3))
    return [lane(d, s, n, recent_seconds=s) for n, (d, s) in enumerate(wanted)]


def units(resource, pilot):
    node = resource.node_named[pilot.node]
    unit = {"cores": 1, "sockets": max(node.cores // node.sockets, 1), "nodes": node.cores}
    return -(-pilot.cores // unit[resource.batch.settings.packing.unit])


@given(clusters(), queues(), st.integers(0, 3))
def test_pilots_keep_to_the_maximum_their_nodes_and_the_room_in_the_queue(site, lanes, waiting):
    site = changed(site, waiting=waiting)
    for _ in range(3):
        made = plan(site, lanes, [], 0)
        site = started(site, made)
        (resource,) = site.resources
        batch, jobs = resource.batch, [each for each in made.decisions if each.request]
        assert len(jobs) + len(made.pilots) <= max(batch.settings.max_waiting - waiting, 0)
        assert sum(units(resource, each) for each in batch.pilots) <= batch.settings.packing.most
        for new in made.pilots:
            node, demand = resource.node_named[new.size.node], lanes[new.lane].demand
            assert node.in_service and demand.min_cores <= new.size.cores <= node.cores
            assert demand.memory_mb <= new.size.memory_mb <= whole(node).memory_mb


@given(clusters(), queues(), st.sampled_from([5, 35, 200, inf]))
def test_no_pilot_is_overbooked_or_given_a_task_that_it_has_no_time_for(site, lanes, left):
    site = started(site, plan(site, lanes, [], 0), left)
    pilots, used = {each.name: each for each in site.resources[0].batch.pilots}, Counter()
    for decision in plan(site, lanes, [], 0).decisions:
        if pilot := pilots.get(decision.option.resource.pilot):
            own, (share,) = lanes[decision.task // 100], decision.option.shares
            least = own.demand.wall_time or own.usual_seconds or 0
            assert least <= seconds_needed(own, pilot) <= pilot.seconds_left
            for amount in ("cores", "memory_mb"):
                assert getattr(share, amount) <= getattr(pilot, amount)
                if decision.ahead_seconds is None:
                    used[pilot.name, amount] += getattr(share, amount)
                assert used[pilot.name, amount] <= getattr(pilot, amount)


@given(clusters(), queues())
def test_idle_pilots_never_keep_a_task_waiting_that_could_have_a_job(site, lanes):
    *earlier, last = lanes
    could = plan(site, [replace(last, packable=False)], [], 0).decisions
    for queue in (earlier, [last]):
        site = started(site, plan(site, queue, [], 0))
    assert plan(site, [last], [], 0).decisions or not could


def test_a_wide_task_does_not_wait_for_a_pilot_that_is_too_small():
    site = cluster([Node("n", 8)], packing={"min": 2, "max": 2})
    site = started(site, plan(site, [lane(ONE)], [], 0))
    assert plan(site, [lane(Demand("p", min_cores=4))], [], 0).decisions[0].request


def test_no_task_waits_for_a_pilot_whose_node_is_out_of_service():
    site = cluster([Node("a", 2), Node("b", 1)], packing={"min": 2, "max": 2})
    site = started(site, plan(site, [lane(ONE)], [], 0))
    site = changed(site, nodes=[Node("a", 2, down=True), Node("b", 1)])
    assert plan(site, [lane(ONE)], [], 0).decisions[0].request


def test_a_pilot_counts_towards_the_maximum_after_its_node_was_deleted():
    site = cluster([Node("a", 2)], packing={"max": 2})
    site = changed(started(site, plan(site, [lane(ONE)], [], 0)), nodes=[Node("b", 2)])
    assert not plan(site, [lane(ONE)], [], 0).pilots


def test_a_job_or_a_pilot_is_pinned_only_to_nodes_that_could_run_it_now():
    nodes = [Node("avoided", 4), Node("small", 2, 900), Node("poor", 4, 100)]
    nodes += [Node("down", 4, down=True), Node("a", 4, 900), Node("b", 4, 900)]
    demand = Demand("p", min_cores=4, max_cores=4, memory_mb=800, avoid_nodes=("avoided",))
    job = plan(cluster(nodes), [lane(demand, 500)], [], 0).decisions[0]
    pilot = plan(cluster(nodes), [lane(demand)], [], 0).pilots[0]
    assert job.request.pins == pilot.request.pins == ("a", "b")


def test_uneven_parts_are_pinned_to_the_nodes_that_they_were_cut_for():
    nodes = [Node("avoided", 4), Node("a", 2), Node("b", 6)]
    demand = Demand("p", min_cores=8, ranks=True, avoid_nodes=("avoided",))
    request = plan(cluster(nodes), [lane(demand, 500)], [], 0).decisions[0].request
    assert list(zip(request.pins, request.cores, strict=True)) == [("a", 2), ("b", 6)]


def test_a_job_notes_only_the_closed_nodes_that_it_could_otherwise_use():
    closed = [Node(name, 4, available=False) for name in ("drained", "avoided", "failed")]
    nodes = [Node("a", 4), Node("soon", 4, clear_seconds=9), Node("small", 1, available=False)]
    demand = Demand("p", min_cores=4, max_cores=4, one_node=True)
    demand = replace(demand, avoid_nodes=("avoided",), shunned=("far/failed",))
    request = plan(cluster(nodes + closed), [lane(demand, 500)], [], 0).decisions[0].request
    assert request.closed == ("soon", "drained")


TWO = Demand("p", min_cores=2, max_cores=2)


def with_a_pilot(nodes=1, **fields):
    """It has all of the first node."""
    site = cluster([Node(f"n{n}", 4 + 4 * n) for n in range(nodes)])
    site = started(site, plan(site, [lane(replace(ONE, use_nodes=("n0",)))], [], 0))
    pilot = replace(site.resources[0].batch.pilots[0], **{"lasting": True} | fields)
    return changed(site, pilots=(pilot,))


def goes_into_it(site, demand, seconds):
    decisions = plan(site, [lane(demand, seconds, 1)], [], 0).decisions
    return bool(decisions and decisions[0].option.resource.pilot)


@pytest.mark.parametrize("seconds", [None, 10, 500])
def test_any_like_request_uses_a_pilots_spare_room_if_it_has_the_time(seconds):
    assert goes_into_it(with_a_pilot(nodes=2), TWO, seconds)
    ending = with_a_pilot(wall_time=86400, seconds_left=2 * (seconds or 3600))
    assert not goes_into_it(ending, TWO, seconds)


@pytest.mark.parametrize(
    "wish",
    [
        *({"account": "other"}, {"queue": "other"}, {"memory_mb": 100}, {"exclusive": True}),
        *({"avoid_nodes": ("n0",)}, {"alone": True}, {"nodes": 2}),
    ],
    ids=str,
)
def test_an_unlike_request_uses_no_pilots_spare_room(wish):
    assert not goes_into_it(with_a_pilot(nodes=2), replace(TWO, **wish), 500)


def test_a_task_of_unknown_length_needs_nearly_the_time_of_a_job_of_its_own():
    for left, expected in ((950, True), (850, False)):
        site = with_a_pilot(seconds_left=left)
        site = changed(site, settings=BatchSettings(wall_time=1000))
        assert goes_into_it(site, TWO, None) == expected


def test_a_long_task_keeps_no_pilot_that_would_leave():
    site = with_a_pilot(lasting=False)
    assert goes_into_it(site, TWO, 10) and not goes_into_it(site, TWO, 500)


def test_a_long_task_takes_no_pilot_where_a_job_would_have_more_cores_at_once():
    assert goes_into_it(with_a_pilot(), Demand("p"), 500)
    assert not goes_into_it(with_a_pilot(nodes=2), Demand("p"), 500)
