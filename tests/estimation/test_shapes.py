"""Sizes, formulas, cores and machines."""

from itertools import pairwise

import pytest

from scheduler.estimation.fitting import fit
from scheduler.estimation.runs import Run
from tests.estimation.synthetic import (
    case,
    estimate,
    history,
    linear,
    runs_of,
    seconds,
    sizes,
    width,
)

LAWS = {"linear": lambda n: 2 * n, "cubic": lambda n: n**3 / 500, "offset": lambda n: 60 + n}
WIDTHS = [1, 2, 4, 8, 16, 32]


def test_one_run_gives_an_estimate():
    model = fit([Run(case(), 50)])
    found = estimate(model)
    assert found.low < found.seconds == pytest.approx(50, rel=0.01)
    assert found.source == "learned from 1 run"
    assert width(estimate(model, 1000)) > 2 * width(found) > 2


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("seen", [[10, 300, 30, 1000, 100], [200, 1000, 10, 400, 800, 600, 70]])
def test_a_few_clean_runs_give_the_law(law, seen):
    model = fit([Run(case(n), LAWS[law](n)) for n in seen])
    for n in (15, 50, 170, 700):
        assert seconds(model, n) == pytest.approx(LAWS[law](n), rel=0.1)


@pytest.mark.parametrize("count", [6, 100])
@pytest.mark.parametrize("law", ["linear", "cubic"])
def test_a_power_law_goes_on_with_a_wider_range(law, count):
    model = fit(runs_of(lambda c: LAWS[law](c.traits["n"]), map(case, sizes(count)), 0.01))
    far = estimate(model, 10_000)
    assert far.seconds == pytest.approx(LAWS[law](10_000), rel=0.15)
    assert width(far) > 1.5 * width(estimate(model, 100))


@pytest.mark.parametrize("off", [0.01, 1, 100])
def test_one_run_sets_the_level_of_a_formula(off):
    model = fit([Run(case(10, formula=off * 100), 100)])
    found = estimate(model, 40, cores=2, formula=off * 800)
    assert found.seconds == pytest.approx(800, rel=0.02)
    assert "formula" in found.source


@pytest.mark.parametrize("formula", [lambda n: n**3, lambda n: 1 / n, lambda n: 7, lambda n: 0])
def test_runs_overrule_a_wrong_formula(formula):
    model = fit(runs_of(linear, [case(n, formula=formula(n)) for n in sizes(8)], 0.02))
    for n in (40, 900):
        assert seconds(model, n, formula=formula(n)) == pytest.approx(2 * n, rel=0.1)


@pytest.mark.parametrize("with_formula", [0, 1, 6, 12])
def test_only_some_cases_have_a_formula(with_formula):
    cases = [
        case(n, formula=200 * n if i < with_formula else None) for i, n in enumerate(sizes(12))
    ]
    found = fit(runs_of(linear, cases)).predict([case(50), case(500, formula=100_000), case(20)])
    assert [each.seconds for each in found] == pytest.approx([100, 1000, 40], rel=0.1)


def by_cores(model, n=100):
    return [seconds(model, n, cores=cores) for cores in WIDTHS]


@pytest.mark.parametrize("count", [1, 10, 80])
def test_untried_cores_give_diminishing_gains(count):
    gains = [a / b for a, b in pairwise(by_cores(fit(history(count))))]
    assert gains[0] == pytest.approx(1.7, abs=0.02)
    assert gains == sorted(gains, reverse=True) and gains[-1] > 1


@pytest.mark.parametrize("count", [9, 90])
@pytest.mark.parametrize("power", [-1, -0.5, 0, 0.3])
def test_scaling_is_learned(power, count):
    cases = [case(n, cores=WIDTHS[i % 4]) for i, n in enumerate(sizes(count))]
    model = fit(runs_of(lambda c: linear(c) * c.cores**power, cases, 0.02))
    found = by_cores(model)
    assert found[:4] == pytest.approx([200 * cores**power for cores in WIDTHS[:4]], rel=0.1)
    assert found[4] == pytest.approx(200 * 16**power, rel=0.3)


def test_small_inputs_scale_worse():
    cases = [case(n, cores=WIDTHS[i % 4]) for i, n in enumerate(sizes(40))]
    model = fit(runs_of(lambda c: 30 + linear(c) / c.cores, cases, 0.02))
    small, large = by_cores(model, 15), by_cores(model, 800)
    assert small[0] / small[3] == pytest.approx(60 / 33.75, rel=0.15)
    assert large[0] / large[3] == pytest.approx(1630 / 230, rel=0.15)


@pytest.mark.parametrize("count", [8, 80])
def test_cores_are_not_blamed_for_the_size_that_came_with_them(count):
    cases = [case(n, cores=1 if n < 50 else 4 if n < 300 else 8) for n in sizes(count)]
    model = fit(runs_of(lambda c: (20 + linear(c)) * (0.1 + 0.9 / c.cores), cases, 0.05))
    found = by_cores(model)
    assert found == sorted(found, reverse=True)
    assert found[0] / found[3] == pytest.approx(4.7, rel=0.3)


@pytest.mark.parametrize("count", [6, 400])
@pytest.mark.parametrize("there", [1, 2])
def test_a_machines_speed_carries_over_to_all_sizes(count, there):
    runs = history(count) + [Run(case(n, machine="slow"), 6 * n) for n in (20, 30)[:there]]
    model = fit(runs, fit(runs[:-1]))
    assert seconds(model, 800, machine="slow") == pytest.approx(4800, rel=0.15)
    assert seconds(model, 800) == pytest.approx(1600, rel=0.1)


def test_an_unseen_machine_is_typical_with_a_wider_range():
    model = fit(history(10) + runs_of(lambda c: 2 * linear(c), [case(machine="b")] * 3))
    new = estimate(model, machine="new")
    assert 200 < new.seconds < 400
    assert width(new) > 2 * width(estimate(model))


def test_memory_is_learned_where_it_was_measured():
    assert fit(history(5)).memory([case(), case()]) == [None, None]
    runs = [Run(case(n), n, peak_memory_mb=n**2 * (i % 2)) for i, n in enumerate(sizes(14))]
    for found in fit(runs).memory([case(200), case(200, cores=8)]):
        assert found.seconds == pytest.approx(40_000, rel=0.1)
        assert found.source == "learned from 7 runs"


def test_correcting_a_formula_keeps_what_it_says_of_cores():
    model = fit(runs_of(linear, [case(n, formula=1 / n) for n in sizes(8)], 0.03))
    assert seconds(model, cores=4, formula=1 / 100 / 4) == pytest.approx(50, rel=0.1)
