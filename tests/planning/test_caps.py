"""Caps and seats, where they meet reservations, whole nodes and pilots."""

from dataclasses import replace

import pytest

from scheduler.planning.options import Prospects
from scheduler.planning.planner import plan
from scheduler.planning.site import Demand, Installation, Node, Person, Rule
from tests.planning.sites import cluster, exactly, lane, machine, running, site_of

CAPPED, LONG_AGO = Person(1, max_cores=4), -1e9


def started(made):
    return [each.task for each in made.decisions]


def test_an_exclusive_task_counts_its_whole_node_toward_a_cap():
    whole_node = lane(1, exactly(1, exclusive=True), 3, person=CAPPED)
    made = plan(site_of(machine("r", 8, 3, 3)), [whole_node], [], 0)
    assert [each.option.shares[0].node for each in made.decisions] == ["n1"]
    assert made.waits[1][0] == "core_cap"
    refusal = Prospects(site_of(machine("r", 8)), whole_node.demand, CAPPED).why_refused()
    assert refusal == "On r, it takes whole nodes, and only 4 cores may be held at one time."


@pytest.mark.parametrize("others", [1, 7])
def test_a_cap_that_bars_a_rules_cores_reserves_and_preempts_nothing(others):
    site = site_of(machine("r", 8), rules=(Rule("four", methods=frozenset(["big"]), cores=4),))
    barred = lane(1, Demand("p", "big"), person=CAPPED, priority=3, urgent=True)
    held = [running(1, person=1), running(others, preemptible=True)]
    made = plan(site, [barred, lane(2, exactly(1), 6, person=Person(2))], held, 0)
    assert (made.waits[1][0], made.preempted) == ("core_cap", [])
    assert len(made.decisions) == 7 - others


def test_a_late_task_that_cannot_run_keeps_nothing_under_a_cap():
    nodes, both = (Node("n0", 4), Node("n1", 4, available=False)), ("p", "q")
    resource = replace(
        machine("r"), nodes=nodes, installations=tuple(Installation(1, each) for each in both)
    )
    site = site_of(resource, seats={"q": 0})
    site = replace(site, limits=dict.fromkeys(both, site.limits["p"]))
    for demand in (exactly(4, use_nodes=("n1",)), Demand("q", min_cores=4)):
        stuck = lane(1, demand, person=CAPPED, waiting_since=LONG_AGO)
        assert started(plan(site, [stuck, lane(2, exactly(1), person=CAPPED)], [], 0)) == [200]


def test_a_task_under_a_full_cap_leaves_a_free_seat_to_others():
    barred = lane(1, exactly(1), person=CAPPED, priority=3, urgent=True)
    lanes = [barred, lane(2, exactly(1), person=Person(2))]
    site = site_of(machine("r", 8), seats={"p": 2})
    assert started(plan(site, lanes, [running(4, person=1)], 0)) == [200]


def test_narrow_jobs_do_not_keep_a_late_wide_one_under_its_cap_for_ever():
    wide = lane(1, exactly(4), person=CAPPED, waiting_since=LONG_AGO)
    lanes = [wide, lane(2, exactly(1), 3, person=CAPPED)]
    assert started(plan(site_of(cluster("r", 8)), lanes, [running(1, person=1)], 0)) == []


@pytest.mark.parametrize(
    ("person", "seats", "seconds"), [(CAPPED, {}, 10), (Person(1), {"p": 4}, 0.1)]
)
def test_pilots_are_as_large_as_a_cap_or_the_seats_let_them_be_used(person, seats, seconds):
    crowd = lane(1, exactly(1), 1000, person=person, usual_seconds=seconds)
    made = plan(site_of(cluster("r", 16, 16), seats=seats), [crowd], [], 0)
    assert sum(pilot.size.cores for pilot in made.pilots) == 4
