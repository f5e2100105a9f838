import math

from scheduler.planning.estimate import Estimate
from scheduler.planning.pace import Pace
from scheduler.planning.policy import Head, Moment, Policy, Standing

POLICY = Policy()
HOUR = 3600
WEEK = 168 * HOUR
MOMENT = Moment(now=WEEK, capacity=100, patience=HOUR, share=0.5)


def head(seconds, cores=2):
    estimate = Estimate(seconds, seconds, seconds, "a test")
    return Head(cores, None, estimate, False, cost=POLICY.cost(cores, estimate))


def key(lane, waited=0, served_at=-math.inf, **standing):
    lane.age = POLICY.age(lane, WEEK - waited, served_at, Standing(**standing), MOMENT)
    return POLICY.key(lane, Standing(**standing), MOMENT)


def test_shorter_and_narrower_go_first_until_another_is_late():
    assert key(head(1)) < key(head(2)) < key(head(2, cores=50)) < key(head(HOUR, cores=50))
    assert key(head(WEEK, cores=100), waited=HOUR) < key(head(1))


def test_of_like_tasks_the_lighter_persons_goes_first():
    assert key(head(60), used=0.1) < key(head(60), used=0.2)
    assert key(head(60), held=0.1) < key(head(60), held=0.2)
    assert key(head(60)) < key(head(60), waited=WEEK, held=0.5)


def test_a_newcomers_core_comes_before_an_old_flood():
    flood = head(2, cores=1)
    assert key(head(WEEK, cores=1)) < key(flood, WEEK, served_at=WEEK, used=0.3, idle=0)


def test_patience_forgets_a_long_run_after_enough_short_ones():
    pace = Pace()
    pace.note(1, 1, WEEK, 0, capacity=2)
    assert POLICY.patience(pace, 2, 3, capacity=2) > 24 * HOUR
    for at in range(100):
        pace.note(1, 1, 2, at, capacity=2)
    assert POLICY.patience(pace, 2, 3, capacity=2) < 20


def test_headroom_is_for_others_short_runs_on_a_large_machine():
    assert POLICY.headroom(head(WEEK), 16) == POLICY.headroom(head(60), 1000) == 0
    assert 0 < POLICY.headroom(head(WEEK), 1000) < 100
    pace = Pace()
    pace.note(1, 1, 5, 0, capacity=1000)
    assert pace.others_run_short(2, HOUR)
    assert not pace.others_run_short(1, HOUR)
    assert not pace.others_run_short(2, WEEK)


def test_only_a_reservation_that_is_not_overdue_may_be_delayed():
    reserved = head(WEEK, cores=100)
    assert POLICY.may_delay(head(60), reserved, gap=30)
    reserved.age = math.inf
    assert not POLICY.may_delay(head(60), reserved, gap=59)


def test_a_quick_task_goes_before_a_late_one_but_not_for_long():
    assert key(head(1)) < key(head(WEEK), waited=1.1 * HOUR) < key(head(600))
    assert key(head(WEEK), waited=1.5 * HOUR) < key(head(1))


def test_a_persons_narrow_tasks_do_not_undo_the_wait_of_their_wide_one():
    assert key(head(WEEK, cores=90), waited=HOUR, held=0.5) < key(head(1))


def test_patience_grows_with_the_waiting_work_up_to_a_bound():
    def patience(tasks):
        return POLICY.patience(Pace(), HOUR, 2, 100, [(head(HOUR), tasks)])

    assert 2 * patience(1) < patience(200) < patience(10**6) == patience(10**9)


def test_a_task_that_may_be_short_may_use_more_of_the_headroom():
    unsure = head(WEEK)
    unsure.estimate = Estimate.of(((5, 0.5), (2 * WEEK, 0.5)), "a test")
    assert POLICY.headroom(unsure, 1000) < POLICY.headroom(head(WEEK), 1000)
