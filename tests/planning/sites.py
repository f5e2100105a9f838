"""Sites, demands and lanes for the planner's tests."""

from hypothesis import strategies as st

from providers.batch.settings import BatchSettings
from scheduler.planning.estimate import Estimate
from scheduler.planning.load import Held
from scheduler.planning.placement import Share
from scheduler.planning.site import (
    Batch,
    Demand,
    Installation,
    Lane,
    Limit,
    Node,
    Person,
    Resource,
    Rule,
    Site,
)

small = st.integers(1, 8)
tags = st.frozensets(st.sampled_from(["windows", "cuda"]))
sizes = st.lists(
    st.tuples(small, st.sampled_from([0, 1000, 4000]), st.integers(0, 2), tags),
    min_size=1,
    max_size=4,
)
limits = st.builds(Limit, st.just("p"), tags, st.integers(0, 16), st.integers(0, 3), st.just("row"))
rules = st.builds(
    Rule,
    st.just("rule"),
    software=tags,
    ban=st.sampled_from([False] * 5 + [True]),
    cores=st.none() | small,
    all_free_cores=st.booleans(),
    min_cores=small,
)
demands = st.builds(
    Demand,
    st.just("p"),
    min_cores=st.integers(1, 4),
    max_cores=st.none() | st.integers(4, 12),
    nodes=st.sampled_from([None, None, 1, 2]),
    memory_mb=st.sampled_from([0, 700, 3000]),
    gpus=st.sampled_from([0, 0, 1, 3]),
    exclusive=st.sampled_from([False, False, True]),
)


@st.composite
def sites(draw):
    resources = tuple(
        Resource(
            name,
            tuple(Node(f"n{i}", *s) for i, s in enumerate(draw(sizes))),
            (Installation(1, "p"),),
        )
        for name in "ab"
    )
    rows = (Limit("p", frozenset(), 8, 2, "row"), *draw(st.lists(limits, max_size=3)))
    return Site(resources, {"p": rows}, tuple(draw(st.lists(rules, max_size=2))))


def machine(name, *cores, **more):
    nodes = tuple(Node(f"n{index}", each) for index, each in enumerate(cores))
    return Resource(name, nodes, (Installation(1, "p"),), **more)


def cluster(name, *cores, **more):
    return machine(name, *cores, batch=Batch(BatchSettings()), **more)


def site_of(*resources, max_cores=64, max_nodes=1, **more):
    return Site(resources, {"p": (Limit("p", frozenset(), max_cores, max_nodes, "row"),)}, **more)


def exactly(cores, **more):
    return Demand("p", min_cores=cores, max_cores=cores, **more)


def about(seconds):
    return Estimate(seconds, seconds * 0.95, seconds * 1.05, "test")


def lane(number, demand, tasks=1, seconds=None, person=None, **more):
    """Its tasks are numbered from a hundred times its own number. `seconds` may take a Way."""
    if callable(seconds):
        more["timing"] = lambda ways: [about(seconds(way)) for way in ways]
    elif seconds:
        more["estimate"] = about(seconds)
    ids = range(number * 100, number * 100 + tasks)
    return Lane(number, demand, person or Person(1), ids, count=lambda: tasks, **more)


def running(cores, seconds=None, resource="r", node="n0", person=9, **more):
    estimate = seconds and about(seconds)
    return Held(resource, (Share(node, cores),), person, estimate=estimate, package="p", **more)
