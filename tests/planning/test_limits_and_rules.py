import pytest

from scheduler.planning.limits import fact, limit_for, software_tags
from scheduler.planning.load import Load
from scheduler.planning.options import Prospects
from scheduler.planning.placement import Share
from scheduler.planning.site import Demand, Installation, Limit, Node, Person, Resource, Rule, Site


def limit(cores, nodes=1, software="", package="p"):
    return Limit(package, frozenset(software.split()), cores, nodes, f"row {cores}")


def node(name="n", cores=8, software="", **more):
    return Node(name, cores, software=frozenset(software.split()), **more)


def resource(name, *nodes, **more):
    return Resource(name, nodes or (node(),), (Installation(1, "p"),), **more)


def prospects(*resources, limits=None, rules=(), person=None, **demand):
    site = Site(resources or (resource("r"),), {"p": limits or (limit(8),)}, tuple(rules))
    return Prospects(site, Demand("p", **demand), person or Person(1))


def placed(found, busy=0):
    load = Load()
    load.add("r", Share("n", busy))
    return [[(s.node, s.cores) for s in option.shares] for option in found.options(load.free)]


def test_software_is_split_on_spaces_commas_and_semicolons_in_any_case():
    assert software_tags(" Windows;CUDA,, mpi\tcuda\n") == ["cuda", "mpi", "windows"]


@pytest.mark.parametrize(
    ("has", "cores"),
    [("", 8), ("windows", 1), ("windows cuda", 2), ("windows mpi", 3), ("cuda", 8)],
)
def test_the_row_that_lists_the_most_wins_and_a_tie_goes_to_more_cores(has, cores):
    rows = (limit(8), limit(1, 1, "windows"), limit(3, 1, "mpi"), limit(2, 1, "windows cuda"))
    assert limit_for(Site((), {"p": rows}), "p", node(software=has)).max_cores == cores


def test_the_default_row_holds_when_no_row_of_the_package_fits():
    site = Site((), {"p": (limit(8, 1, "cuda"),), "": (limit(2, package=""),)})
    assert limit_for(site, "p", node()).max_cores == 2
    assert limit_for(Site(()), "p", node()).max_cores == 1


def test_zero_forbids_the_node():
    found = prospects(limits=(limit(0, 0),))
    assert (found.possible, found.refused) == (False, {"r": "row 0 forbids it"})


@pytest.mark.parametrize(
    ("row", "demand", "shares"),
    [
        (limit(6, 3), {}, [("a", 4), ("b", 2)]),
        (limit(12, 2), {}, [("a", 4), ("b", 4)]),
        (limit(6, 3), {"one_node": True}, [("a", 4)]),
        (limit(6, 3), {"nodes": 3}, [("a", 2), ("b", 2), ("c", 2)]),
        (limit(6, 3), {"max_cores": 3, "avoid_nodes": ("a",)}, [("b", 3)]),
    ],
)
def test_nodes_are_filled_in_order_up_to_the_limit(row, demand, shares):
    cluster = resource("r", *(node(name, 4) for name in "abc"))
    assert placed(prospects(cluster, limits=(row,), **demand)) == [shares]


def test_least_cores_above_the_limit_name_the_row():
    assert "more than row 8 allows" in prospects(min_cores=9).why_refused()


def test_a_ban_wins_over_an_earlier_rule():
    found = prospects(rules=[Rule("four", cores=4), Rule("no", ban=True)])
    assert found.refused == {"r": "the launch rule 'no' bans it"}


def test_the_first_matching_rule_wins_and_the_limit_caps_it():
    rules = [Rule("other", package="q", cores=1), Rule("six", cores=6), Rule("two", cores=2)]
    assert placed(prospects(rules=rules)) == [[("n", 6)]]
    assert placed(prospects(rules=rules, limits=(limit(3),))) == [[("n", 3)]]


def test_a_rules_core_count_is_waited_for():
    assert placed(prospects(rules=[Rule("four", cores=4)]), busy=5) == []


def test_all_free_cores_waits_for_its_minimum():
    found = prospects(rules=[Rule("all", all_free_cores=True, min_cores=3)])
    assert (placed(found, busy=5), placed(found, busy=6)) == ([[("n", 3)]], [])


def test_with_no_estimate_more_cores_and_then_more_nodes_rank_first():
    few, one, two = (
        resource("few", node("f", 2)),
        resource("r"),
        resource("two", node("x"), node("y")),
    )
    assert placed(prospects(few, one, two)) == [[("x", 8)], [("n", 8)], [("f", 2)]]


def test_memory_for_each_core_narrows_a_task():
    found = prospects(resource("r", node(memory_mb=7000)), memory_mb_per_core=2000)
    assert placed(found) == [[("n", 3)]]


@pytest.mark.parametrize(
    ("access", "person", "allowed"),
    [
        ({}, Person(1), True),
        ({"trusted_groups": frozenset()}, Person(1), False),
        ({"trusted_groups": frozenset()}, Person(1, superuser=True), True),
        ({"trusted_groups": frozenset("g")}, Person(1, groups=frozenset("g")), True),
        ({"groups": frozenset("g")}, Person(1, groups=frozenset("h")), False),
    ],
)
def test_who_may_use_a_resource(access, person, allowed):
    assert prospects(resource("r", **access), person=person).possible == allowed


def test_a_rules_value_matches_however_it_is_spelled():
    assert fact("x", "2") == fact("x", 2) == fact("x", 2.0) != fact("x", 3)
    assert (fact("x", "GRD"), fact("x", True)) == (fact("x", "grd"), fact("x", "true"))
