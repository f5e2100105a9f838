"""Runs that were cut short, outliers, and changes."""

import math
from dataclasses import replace

import pytest

from scheduler.estimation.fitting import fit
from scheduler.estimation.runs import Case, Run
from tests.estimation.synthetic import case, estimate, history, linear, runs_of, seconds, sizes


@pytest.mark.parametrize("count", [1, 8, 80])
def test_a_bound_raises_an_estimate_and_never_lowers_one(count):
    runs = history(count - 1) + [Run(case(), 200)]
    before = seconds(fit(runs))
    assert seconds(fit([*runs, Run(case(), 5, cut_short=True)])) == before
    assert seconds(fit([*runs, Run(case(), 600, cut_short=True)])) > before * 1.01


@pytest.mark.parametrize("count", [2, 8, 80])
@pytest.mark.parametrize("news", [{"n": 3000}, {"method": "exact"}, {"machine": "old"}])
def test_a_bound_is_believed_where_nothing_has_finished(count, news):
    runs = [*history(count, method="quick"), Run(case(**{"method": "quick", **news}), 20_000, True)]
    model = fit(runs)
    assert model.predict([runs[-1].case])[0].seconds > 20_000
    assert model.predict([runs[0].case])[0].seconds == pytest.approx(runs[0].seconds, rel=0.25)


def test_bounds_alone_give_an_estimate_above_them():
    found = estimate(fit([Run(case(), bound, cut_short=True) for bound in (60, 3600, 60, 600)]))
    assert 3599 < found.low < found.seconds < 20_000
    assert "cut short" in found.source


@pytest.mark.parametrize("count", [5, 12, 80])
@pytest.mark.parametrize("factor", [1000, 0.001, 0, -1, math.nan, math.inf])
def test_a_wild_run_changes_little_and_is_noted(count, factor):
    for place in (0, count - 1):
        runs = history(count)
        runs[place] = replace(runs[place], seconds=runs[place].seconds * factor)
        model = fit(runs)
        found = model.predict([runs[place].case])[0]
        assert found.seconds == pytest.approx(linear(runs[place].case), rel=0.15)
        assert found.high < 2 * found.seconds
        assert len(model.notes) == 1 and model.notes[0].startswith("Left out 1 run ")


def test_a_far_larger_input_is_not_wild():
    model = fit([Run(case(n), 5 + (n / 100) ** 2) for n in (10, 14, 12, 20, 17, 11, 3000)])
    assert seconds(model, 3000) == pytest.approx(905, rel=0.2)
    assert not model.notes


@pytest.mark.parametrize(("before", "since"), [(8, 4), (40, 5), (400, 5), (100, 60)])
@pytest.mark.parametrize("factor", [3, 1 / 3, 100])
def test_a_lasting_change_is_followed(before, since, factor):
    later = runs_of(lambda c: factor * linear(c), map(case, sizes(since, seed=1)), 0.03)
    model = fit(history(before) + later, fit(history(before)))
    for n in (30, 500):
        assert seconds(model, n) == pytest.approx(2 * n * factor, rel=0.15)
    assert "changed" in model.notes[0]


def test_one_slow_run_is_no_change():
    model = fit([*history(30), Run(case(), 2000)])
    assert seconds(model) == pytest.approx(200, rel=0.1)
    assert not model.notes


@pytest.mark.parametrize("count", [12, 400])
@pytest.mark.parametrize(("usual", "rare"), [("ab", "secret"), ([0], 1), ([1, 2, 4], 3), ([], "x")])
def test_a_rare_slow_value_is_learned_from_two_runs(count, usual, rare):
    modes = [{"mode": mode} for mode in usual] or [{}]
    cases = [case(n, **modes[i % len(modes)]) for i, n in enumerate(sizes(count))]
    runs = runs_of(linear, cases, 0.05)
    runs.insert(count // 2, Run(case(40, mode=rare), 8000))
    model = fit([*runs, Run(case(90, mode=rare), 18_000)], fit(runs))
    assert seconds(model, 300, mode=rare) == pytest.approx(60_000, rel=0.3)
    assert seconds(model, 300, **modes[-1]) == pytest.approx(600, rel=0.15)
    assert not model.notes


def test_a_step_in_a_rising_sweep_is_put_down_to_the_size():
    model = fit([Run(case(n), n * (10 if n > 8 else 1)) for n in range(1, 16)])
    assert [seconds(model, 4), seconds(model, 13)] == pytest.approx([4, 130], rel=0.2)
    assert not model.notes


def test_a_change_is_followed_when_runs_are_numbered():
    cases = [case(n, seed=index) for index, n in enumerate(sizes(46))]
    runs = runs_of(lambda c: linear(c) * (3 if c.traits["seed"] >= 40 else 1), cases, 0.03)
    assert seconds(fit(runs), seed=46) == pytest.approx(600, rel=0.2)


def test_where_all_long_runs_were_cut_short_the_range_stays_open_above():
    small, large = (Case({"size": size}, 1, "m") for size in (2.0, 30.0))
    sure, unsure = fit([Run(small, 2)] * 3 + [Run(large, 8, cut_short=True)] * 3).predict(
        [small, large]
    )
    assert sure.high < 3 and unsure.high > 30 and "cut short" in unsure.source


def test_a_method_that_has_never_run_gets_a_wide_range_that_says_so():
    usual, new = (Case({"method": method, "atoms": 9.0}, 1, "m") for method in ("opt", "hess"))
    sure, unsure = fit([Run(usual, 10)] * 6).predict([usual, new])
    assert sure.high < 12 and unsure.high > 29 and unsure.source.endswith("none had this method")
