"""Jobs that Grid Engine parks or HTCondor holds."""

import pytest

from scheduler.models import Job
from tests.clusters.conftest import outcomes


@pytest.mark.on("gridengine")
def test_a_job_in_error_is_removed_before_its_task_runs_again(far):
    far.shim("qsub", '$REAL -i /no/such/input "$@"')
    task = far.submit()
    far.until(lambda: Job.objects.exclude(native_id=""))
    far.unshim("qsub")
    far.until(lambda: outcomes(task))
    first = task.attempts.first()
    assert first.job.name not in far.place.shell("qstat -xml")
    assert "/no/such/input" in first.reason
    assert (outcomes(far.finish(task)), task.failures) == (["held", "succeeded"], 0)


@pytest.mark.on("htcondor")
@pytest.mark.parametrize(
    ("command", "outcome"),
    [("condor_hold -reason 'disk is sick'", "held"), ("condor_vacate_job", "preempted")],
)
def test_a_job_that_is_held_or_evicted_is_removed_before_its_task_runs_again(far, command, outcome):
    task = far.submit(far.gate)
    job = far.started(task)
    far.place.shell(f"{command} {job.native_id}")
    far.until(lambda: outcomes(task))
    assert not far.place.shell(f"condor_q {job.native_id} -af ClusterId")
    assert outcome != "held" or "disk is sick" in task.attempts.first().reason
    far.open_gate()
    assert (outcomes(far.finish(task)), far.starts(task)) == ([outcome, "succeeded"], 2)
