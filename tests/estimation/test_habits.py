import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.estimation import habits
from scheduler.estimation.habits import Habits

HOUR = 3600


def taught(*runs, times=10):
    known = Habits()
    for _ in range(times):
        for run in runs:
            known.learn(*run, at=0)
    return known


def test_with_no_runs_only_a_request_gives_an_estimate():
    assert Habits().predict("ada", 1, None, 0) is None
    estimate = Habits().predict("ada", 1, HOUR, 0)
    assert estimate.source == "the requested time"
    assert estimate.low < estimate.seconds < estimate.high <= HOUR


def test_a_persons_like_runs_count_most():
    known = taught(("ada", 1, HOUR, 20), ("ada", 64, 9 * HOUR, 5000), ("bo", 1, HOUR, 900))
    assert known.predict("ada", 1, HOUR, 0).seconds == pytest.approx(20, rel=0.05)
    assert known.predict("ada", 64, 9 * HOUR, 0).seconds == pytest.approx(5000, rel=0.05)


def test_a_newcomer_is_taken_to_be_like_the_others():
    estimate = taught(("ada", 1, None, 2)).predict("bo", 1, None, 0)
    assert estimate.mean == pytest.approx(2)
    assert estimate.source == "other people's runs of this size"


def test_a_longer_request_stretches_runs_but_not_crashes():
    assert taught(("ada", 1, HOUR, 1000)).predict("ada", 1, 2 * HOUR, 0).seconds > 1900
    assert taught(("ada", 1, HOUR, 30)).predict("ada", 1, 2 * HOUR, 0).seconds < 35


def test_a_crash_counts_more_while_it_is_fresh():
    known = taught(("ada", 1, HOUR, 3000))
    known.learn("ada", 1, HOUR, 3, at=100 * HOUR)
    fresh, stale = (known.predict("ada", 1, HOUR, at * HOUR) for at in (100, 200))
    assert fresh.haste > 1.3 * stale.haste


def test_memory_is_bounded_and_survives_pickling(monkeypatch):
    monkeypatch.setattr(habits, "MOST_PEOPLE", 5)
    known = taught(*[(person, 1, HOUR, 50) for person in range(500)], *[(0, 1, HOUR, 9)] * 500)
    stored = pickle.dumps(known)
    assert len(stored) < 3000
    assert pickle.loads(stored).predict(0, 1, HOUR, 5) == known.predict(0, 1, HOUR, 5)


requests = st.tuples(st.integers(0, 2), st.integers(1, 10**5), st.none() | st.floats(0.01, 1e9))


@given(st.lists(st.tuples(requests, st.floats(0, 1e9), st.floats(0, 1e9))), requests)
def test_any_history_gives_chances_that_add_up_within_the_request(runs, request):
    known = Habits()
    for its_request, seconds, at in runs:
        known.learn(*its_request, seconds, at)
    if estimate := known.predict(*request, 1e6):
        assert sum(chance for _, chance in estimate.outcomes) == pytest.approx(1)
        assert 0 < estimate.low <= estimate.seconds <= estimate.high * (1 + 1e-9)
        assert request[2] is None or estimate.high <= request[2]
