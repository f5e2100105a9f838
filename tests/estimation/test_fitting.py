"""Odd traits, fall-backs, and what a model costs."""

import math
import pickle
import random
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.estimation import learning
from scheduler.estimation.fitting import fit, is_light
from scheduler.estimation.runs import Case, Run
from tests.estimation.synthetic import case, estimate, history, linear, runs_of, seconds, sizes

NUMBERS = st.floats() | st.integers() | st.floats(0.1, 1000)
CASES = st.builds(
    Case,
    st.dictionaries(st.sampled_from(["n", "cores", "x"]), NUMBERS | st.sampled_from(["", "a"])),
    st.integers(1, 100_000),
    st.sampled_from("abc"),
    st.none() | NUMBERS,
)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.builds(Run, CASES, NUMBERS, st.booleans(), NUMBERS), min_size=1), CASES)
def test_any_runs_give_finite_ordered_estimates(runs, asked):
    model = fit(runs)
    for found in filter(None, model.predict([asked, runs[0].case]) + model.memory([asked])):
        assert 0 < found.low <= found.seconds <= found.high < math.inf
    assert not any("could not" in note for note in model.notes)


def clutter(chance, count):
    kinds = [
        lambda: chance.randrange(2**32),
        lambda: f"name-{chance.random()}",
        lambda: chance.choice(["a", "b", 3, math.nan]),
        lambda: chance.uniform(-1, 1),
        lambda: 7,
        lambda: chance.choice([0, 1e30, -5]),
    ]
    return {f"trait{index}": kinds[index % len(kinds)]() for index in range(count)}


@pytest.mark.parametrize(("count", "traits"), [(6, 2), (10, 6), (10, 200), (100, 200)])
def test_irrelevant_traits_do_no_harm(count, traits):
    chance = random.Random(0)
    cases = [case(n, **clutter(chance, traits)) for n in sizes(count + 10)]
    found = fit(runs_of(linear, cases[:count], 0.03)).predict(cases[count:])
    assert [each.seconds for each in found] == pytest.approx(
        list(map(linear, cases[count:])), rel=0.12
    )


def test_a_trait_may_be_a_number_text_or_missing():
    others = [Run(case("auto"), 77), Run(Case({}, 1, "a"), 5)] * 2
    model = fit(history(10) + others)
    found = model.predict([case(500), others[0].case, others[1].case])
    assert [each.seconds for each in found] == pytest.approx([1000, 77, 5], rel=0.1)


def broken(*_):
    raise ValueError("broken")


def test_a_failed_fit_falls_back_and_says_so(monkeypatch):
    monkeypatch.setattr(learning, "grow", broken)
    model = fit(history(80))
    assert seconds(model) == pytest.approx(200, rel=0.1)
    assert "could not be fitted" in model.notes[0]

    monkeypatch.setattr(learning, "tune", broken)
    model = fit([Run(case(), time, peak_memory_mb=64) for time in (1, 20, 30)])
    assert (model.method, estimate(model).source) == ("median", "the median of 3 runs")
    assert (seconds(model), model.memory([case()])[0].seconds) == pytest.approx((20, 64))


@pytest.fixture(scope="module")
def large():
    """30,000 runs with a rough surface, which trees are good at, and the fit's peak memory."""
    cases = [
        case(n, cores=1 + i % 4, formula=n, kind=f"k{i % 50}", x=i * 7 % 101)
        for i, n in enumerate(sizes(30_000))
    ]
    timed = runs_of(lambda c: linear(c) * (1 + c.traits["x"] // 5 % 2), cases, 0.1)
    runs = [Run(run.case, run.seconds, peak_memory_mb=run.seconds) for run in timed]
    fit(runs[:80])  # imports scikit-learn
    tracemalloc.start()
    model = fit(runs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return model, peak


def test_a_long_history_gives_a_small_model_in_bounded_memory(large):
    model, peak = large
    assert (model.runs, model.method) == (30_000, "Gaussian process and trees")
    assert len(pickle.dumps(model)) < 1_000_000
    assert peak < 150_000_000
    assert seconds(model, kind="k1", x=7, formula=100) == pytest.approx(400, rel=0.15)


def test_predictions_and_light_fits_need_numpy_alone(large):
    few, brief = history(19), [Run(case(n), n / 2000) for n in sizes(3000)]
    assert is_light(few) and is_light(brief) and not is_light(history(20))
    program = """
import pickle, sys
from scheduler.estimation.fitting import fit
model, few, brief = pickle.load(sys.stdin.buffer)
for each in (model, fit(few), fit(brief)):
    each.predict([few[0].case])
assert not {"sklearn", "scipy", "django"} & set(sys.modules)
"""
    given = pickle.dumps((large[0], few, brief))
    subprocess.run([sys.executable, "-c", program], input=given, check=True)
