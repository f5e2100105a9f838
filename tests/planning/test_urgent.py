from dataclasses import replace

from scheduler.planning.planner import plan
from scheduler.planning.site import Demand
from tests.planning.sites import exactly, lane, machine, running, site_of

SITE, NOW = site_of(machine("r", 4)), 1000


def urgent(cores, tasks=1, deadline=None):
    return lane(1, exactly(cores, deadline=deadline), tasks, 100, priority=3, urgent=True)


def victim(task, cores, age, seconds=2000, **more):
    return running(cores, seconds, task=task, began=NOW - age, **{"preemptible": True} | more)


def preempted(own, *held, site=SITE):
    return sorted(each.task for each in plan(site, [own], held, NOW).preempted)


def test_the_least_work_is_lost():
    held = victim(1, 1, 900), victim(2, 1, 30), victim(3, 2, 100)
    assert [preempted(urgent(cores), *held) for cores in (1, 2, 3)] == [[2], [3], [2, 3]]
    assert preempted(urgent(1, tasks=3), *held) == [2, 3]


def test_nothing_is_preempted_unless_that_makes_room():
    assert preempted(urgent(4), victim(1, 2, 5), victim(2, 2, 5, preemptible=False)) == []
    assert preempted(urgent(4), victim(1, 4, 5, priority=3)) == []
    assert preempted(replace(urgent(4), urgent=False), victim(1, 4, 5)) == []


def test_victims_are_on_one_node_for_a_task_of_one_node():
    held = (
        victim(1, 1, 1),
        victim(2, 1, 500),
        victim(3, 1, 2, node="n1"),
        victim(4, 1, 9, node="n1"),
    )
    assert preempted(urgent(2), *held, site=site_of(machine("r", 2, 2))) == [3, 4]


def test_room_that_is_being_made_is_not_made_twice_nor_given_away():
    held = [victim(1, 1, 5, leaving=True), victim(2, 2, 5)]
    made = plan(SITE, [urgent(2), lane(2, exactly(1), seconds=1)], held, NOW)
    assert (made.preempted, made.decisions, made.waits[1][0]) == ([], [], "preempting")


def test_a_deadline_that_waiting_would_meet_preempts_nothing():
    assert preempted(urgent(4, deadline=NOW + 5000), victim(1, 4, 5)) == []
    assert preempted(urgent(4, deadline=NOW + 500), victim(1, 4, 5)) == [1]
    assert preempted(urgent(4, deadline=NOW + 50_000), victim(1, 4, 5, seconds=None)) == [1]


def test_a_task_that_may_not_start_yet_holds_back_no_task_of_unknown_length():
    coming = replace(urgent(4), not_before=NOW + 30)
    made = plan(SITE, [coming, lane(2, exactly(1)), lane(3, exactly(1), seconds=500)], [], NOW)
    assert [each.task for each in made.decisions] == [200]


def test_the_earliest_deadline_goes_first():
    lanes = [replace(urgent(4, deadline=at), id=n, tasks=[n]) for n, at in enumerate((9e3, 2e3))]
    assert [each.task for each in plan(SITE, lanes, [], NOW).decisions] == [1]


def test_room_that_was_made_for_two_tasks_is_not_all_taken_by_the_first():
    two = replace(urgent(1, tasks=2), demand=Demand("p"))
    held = [victim(n, 1, n) for n in (1, 2, 3, 4)]
    assert preempted(two, *held) == [1, 2]
    assert preempted(two, *held[2:]) == []


def test_nothing_is_preempted_for_room_that_an_earlier_deadline_has_reserved():
    def lost(cores, seconds):
        long = lane(2, exactly(2, deadline=NOW + 9000), 1, 9000, priority=3, urgent=True)
        held = [victim(1, 2, 5, seconds), victim(2, 2, 5, 500, preemptible=False)]
        made = plan(SITE, [urgent(cores, deadline=NOW + 5000), long], held, NOW)
        return [each.task for each in made.preempted]

    assert (lost(4, 400), lost(2, 2000)) == ([], [1])
