"""Where an attempt stands, for any state of its job's row and folder."""

from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from providers.batch.jobs import JobView
from scheduler.cycle.jobs.fates import CUT_SHORT, standing
from scheduler.models import Job
from scheduler.models.attempts import Stop

NAME, THEN = "1-1-a", datetime(2030, 1, 1, tzinfo=UTC)
moments = st.sampled_from([None, THEN])
stops = st.sampled_from(["", Stop.CANCEL, Stop.WITHDRAW])
exits = st.sampled_from(
    [
        {"outcome": "succeeded", "exit_code": 0},
        *({"outcome": "failed", "exit_code": code} for code in (1, 137, 143)),
        *({"outcome": o} for o in ("preempted", "lost", "cancelled", "wall_time", "out_of_memory")),
    ]
)


def jobs(begun):
    return st.builds(
        Job,
        pool=st.sampled_from(["", "pool"]),
        fate=st.sampled_from(["", "", "succeeded", "failed", *CUT_SHORT]),
        spread=st.booleans(),
        closing=st.booleans(),
        sent_at=st.just(THEN) if begun else moments,
        running_since=st.just(THEN) if begun else moments,
        stop_at=moments,
        closed_at=moments,
    )


def views(**attempts):
    return st.builds(
        JobView,
        started=st.just(True),
        claim=st.just("runner"),
        left=st.sampled_from(["", "done", "signal", "wall_time"]),
        **attempts,
    )


def named(records):
    return records.map(lambda record: {NAME: record})


# A shared folder can hide the journal, or all of the job's folder.
after_a_start = st.one_of(
    views(running=named(st.just({"started": 1.0}))),
    views(ended=named(exits.map(lambda record: {"started": 1.0, "ended": 2.0, **record}))),
    st.sampled_from([JobView(claim="runner"), None]),
)
without_a_start = st.one_of(
    views(waiting=st.sampled_from([[], [NAME]])),
    views(ended=named(st.just({"outcome": "withdrawn", "ended": 2.0}))),
    st.builds(JobView, waiting=st.just([NAME]), claim=st.sampled_from(["", "server"])),
)


@settings(max_examples=300)
@given(jobs(begun=True), after_a_start, stops)
def test_an_attempt_that_has_started_is_never_withdrawn_or_sent_again(job, view, stop):
    where, record = standing(job, view, NAME, stop, 3.0)
    assert where not in ("unsent", "waiting") and record.get("outcome") != "withdrawn"


@settings(max_examples=300)
@given(jobs(begun=False), after_a_start | without_a_start, stops)
def test_only_its_own_record_makes_an_attempt_succeed_and_a_closed_job_ends_it(job, view, stop):
    where, record = standing(job, view, NAME, stop, 3.0)
    own = view.ended.get(NAME, {}) if view else {}
    assert (record.get("outcome") == "succeeded") == (own.get("outcome") == "succeeded")
    assert where == "ended" or not job.closed_at
    assert where != "ended" or {"outcome", "ended"} <= record.keys()


def test_an_attempt_whose_keeper_dies_with_its_pilot_is_preempted_and_not_lost():
    view = JobView(started=True, ended={NAME: {"started": 1.0, "ended": 2.0, "outcome": "lost"}})

    def outcome(**job):
        return standing(Job(pool="pool", **job), view, NAME, "", 3.0)[1]["outcome"]

    assert outcome(closing=True) == outcome(fate="wall_time") == "preempted"
    assert outcome() == "lost"
