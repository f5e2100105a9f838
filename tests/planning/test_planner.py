from collections import Counter
from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.planning.limits import limit_for, rule_for
from scheduler.planning.load import Held
from scheduler.planning.options import Prospects
from scheduler.planning.placement import Share
from scheduler.planning.planner import MOST_DECISIONS, plan
from scheduler.planning.site import (
    Demand,
    Installation,
    Lane,
    Limit,
    Node,
    Person,
    Resource,
    Site,
)
from tests.planning.sites import demands, sites


def lanes_of(wanted):
    return [Lane(i, d, Person(i % 2), range(i * 100, i * 100 + 20)) for i, d in enumerate(wanted)]


@settings(max_examples=200)
@given(sites(), st.lists(demands, min_size=1, max_size=5))
def test_nothing_is_overbooked_and_no_limit_is_broken(site, wanted):
    used = Counter()
    for decision in plan(site, lanes_of(wanted), [], 0).decisions:
        demand, option = wanted[decision.task // 100], decision.option
        assert demand.min_cores <= option.cores <= (demand.max_cores or option.cores)
        assert len(option.shares) == (demand.nodes or len(option.shares))
        assert sum(share.gpus for share in option.shares) == demand.gpus
        assert sum(share.memory_mb for share in option.shares) >= demand.memory_mb
        for share, node in zip(option.shares, option.nodes(), strict=True):
            row, rule = limit_for(site, "p", node), rule_for(site, demand, option.resource, node)
            assert option.cores <= row.max_cores and len(option.shares) <= row.max_nodes
            assert not rule or (not rule.ban and option.cores <= (rule.cores or option.cores))
            for amount in ("cores", "memory_mb", "gpus"):
                size = getattr(node, amount)
                takes = size if demand.exclusive and amount == "cores" else getattr(share, amount)
                used[option.resource.name, node.name, amount] += takes
                unknown = amount == "memory_mb" and not size
                assert unknown or used[option.resource.name, node.name, amount] <= size


@given(sites(), demands)
def test_on_an_idle_site_a_task_starts_or_was_refused_with_reasons(site, demand):
    prospects = Prospects(site, demand, Person(0))
    assert bool(plan(site, lanes_of([demand]), [], 0).decisions) == prospects.possible
    assert prospects.possible or all(prospects.refused[name] for name in "ab")


@given(sites(), st.lists(demands, min_size=1, max_size=5))
def test_each_lane_is_served_in_order_and_the_rest_is_told_why(site, wanted):
    made = plan(site, lanes_of(wanted), [], 0)
    for lane in lanes_of(wanted):
        served = [d.task for d in made.decisions if d.task in lane.tasks]
        assert served == list(lane.tasks)[: len(served)]
        assert (lane.id in made.waits) == (len(served) < 20)


SITE = Site(
    (Resource("r", (Node("n", 2),), (Installation(1, "p"),)),),
    {"p": (Limit("p", frozenset(), 2, 1, "row"),)},
)
ONE, TWO = Demand("p", max_cores=1), Demand("p", min_cores=2)
BUSY = Held("r", (Share("n", 1),), person=1)


def chosen(lanes, held=(), now=0):
    return [decision.task for decision in plan(SITE, lanes, held, now).decisions]


def test_higher_priority_goes_first():
    lanes = [Lane(1, ONE, Person(1), [1, 2]), Lane(2, ONE, Person(1), [3], priority=1)]
    assert chosen(lanes) == [3, 1]


def test_the_person_who_holds_fewer_cores_goes_first():
    assert chosen([Lane(1, ONE, Person(1), [1]), Lane(2, ONE, Person(2), [2])], [BUSY]) == [2]


def test_short_tasks_are_handed_ahead_by_their_pace_from_an_endless_queue():
    def handed(seconds):
        return len(chosen([Lane(1, ONE, Person(1), count(), recent_seconds=seconds)])) - 2

    assert (handed(None), handed(60), handed(0.25)) == (0, 0, 16)
    assert handed(1e-6) + 2 == MOST_DECISIONS


def test_nothing_is_handed_ahead_of_another_persons_waiting_task():
    lanes = [Lane(1, ONE, Person(1), count(10), recent_seconds=0.01), Lane(2, ONE, Person(2), [99])]
    assert chosen(lanes, [BUSY, BUSY]) == []


def test_a_task_takes_fewer_nodes_if_one_is_short_of_memory():
    resource = Resource("a", (Node("rich", 1, 8000), Node("poor", 1, 500)), (Installation(1, "p"),))
    site = Site((resource,), {"p": (Limit("p", frozenset(), 8, 2, "row"),)})
    (decision,) = plan(
        site, [Lane(1, Demand("p", memory_mb=4000), Person(1), [1])], [], 0
    ).decisions
    assert decision.option.shares == (Share("rich", 1, 4000),)


def test_another_persons_task_goes_in_front_of_what_waits_at_the_runner():
    waiting = Held("r", (Share("n", 1),), person=1, count=300, ahead_seconds=0.01)
    lanes = [
        Lane(1, ONE, Person(1), count(10), recent_seconds=0.01),
        Lane(2, ONE, Person(2), [8, 9]),
    ]
    (decision,) = plan(SITE, lanes, [BUSY, BUSY, waiting], 0).decisions
    assert (decision.task, decision.ahead_seconds) == (8, 0)


def test_a_task_of_lower_priority_overtakes_nothing():
    waiting = Held("r", (Share("n", 1),), person=1, count=300, ahead_seconds=0.01)
    sweep = Lane(1, ONE, Person(1), count(10), priority=1, recent_seconds=0.01)
    assert chosen([sweep, Lane(2, ONE, Person(2), [8])], [BUSY, BUSY, waiting]) == []


def test_a_task_goes_back_to_where_it_failed_only_if_no_other_node_has_room():
    nodes = (Node("n", 1), Node("m", 1))
    site = Site((Resource("r", nodes, (Installation(1, "p"),)),), SITE.limits)
    lane = Lane(1, Demand("p", shunned=("r/n",)), Person(1), [1, 2])
    assert [d.option.shares[0].node for d in plan(site, [lane], [], 0).decisions] == ["m", "n"]
