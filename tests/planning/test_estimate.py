import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.planning.estimate import Estimate


def test_a_range_is_read_as_a_log_normal():
    estimate = Estimate(100, 50, 200, "a model")
    assert estimate.tenths[0] < 50 < estimate.tenths[1] < estimate.tenths[8] < 200
    assert estimate.mean == pytest.approx(115.7, rel=0.03)
    assert estimate.haste == pytest.approx(0.01157, rel=0.03)


def test_a_small_chance_of_a_crash_sets_the_haste_and_leaves_the_range():
    estimate = Estimate.of(((1, 0.02), (3600, 0.98)), "runs")
    assert (estimate.low, estimate.seconds, estimate.high) == (3600, 3600, 3600)
    assert estimate.haste == pytest.approx(0.02 / 10 + 0.98 / 3600)


@given(st.lists(st.floats(0, 1e9), min_size=3, max_size=3))
def test_any_three_times_give_finite_rising_figures(times):
    estimate = Estimate(*times, "a model")
    assert list(estimate.tenths) == sorted(estimate.tenths)
    assert 0 < estimate.mean < math.inf
    assert 0 < estimate.haste < 0.1001
