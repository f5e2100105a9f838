from dataclasses import replace

import pytest

from scheduler.estimation.backtest import Score, backtest, score
from scheduler.estimation.runs import Run
from scheduler.planning.estimate import Estimate
from tests.estimation.synthetic import case, history


def test_a_run_is_predicted_from_the_earlier_runs_of_its_package_only():
    rows = [("ab"[index % 2], run) for index, run in enumerate(history(12))]
    found = backtest(rows)
    assert [each is None for each in found] == [True] * 2 + [False] * 10
    altered = [
        (package, replace(run, seconds=1) if package == "b" or index >= 8 else run)
        for index, (package, run) in enumerate(rows)
    ]
    assert backtest(altered)[:9:2] == found[:9:2]


def test_the_range_holds_about_four_runs_in_five():
    rows = [("a", run) for run in history(150, noise=0.2)]
    overall = score(rows, backtest(rows)).overall
    assert overall.error < 0.17
    assert overall.coverage == pytest.approx(0.8, abs=0.08)


def test_scores_leave_out_the_first_ten_runs_and_those_cut_short():
    runs = [Run(case(), 1)] * 10 + [Run(case(), 100), Run(case(), 200), Run(case(), 1, True)]
    rows = [("a", run) for run in runs] + [("b", runs[0])]
    scores = score(rows, [Estimate(110, 90, 130, "")] * len(rows))
    assert scores.overall == Score(2, pytest.approx((0.1 + 0.45) / 2), 0.5)
    assert scores.packages == {"a": scores.overall}
