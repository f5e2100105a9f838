"""What every batch system must do with the jobs that carry our tasks."""

import pytest

from scheduler.actions import control
from scheduler.models import Job, Task
from tests.clusters.conftest import outcomes, text
from tests.testbeds.places import CLUSTERS

pytestmark = pytest.mark.on(*CLUSTERS)

SUBMIT = {"slurm": "sbatch", "pbs": "qsub", "gridengine": "qsub", "htcondor": "condor_submit"}
CANCEL = {"slurm": "scancel", "pbs": "qdel", "gridengine": "qdel", "htcondor": "condor_rm"}


def test_a_task_runs_in_a_job_of_its_own_and_leaves_nothing(far):
    data = {"name": "in", "text": "x" * 20_000}
    task = far.submit("wc -c < in; seq 9999 > big; echo answer 7", cores=2, inputs={"data": data})
    far.finish(task)
    assert (task.state, task.results, text(task).split()[0]) == (
        "completed",
        {"answer": 7},
        "20000",
    )
    assert text(task, "work/big").split()[-1] == "9999"
    attempt = task.attempts.get()
    (allocation,) = attempt.allocations.all()
    assert allocation.cores == 2 and far.resource.nodes.filter(name=allocation.node).exists()
    assert attempt.job.native_id and attempt.job.name in attempt.job.script
    far.leaves_nothing()
    assert (Job.objects.get(ours=True).fate, far.starts(task)) == ("succeeded", 1)


def test_a_failing_program_is_the_tasks_own_failure(far):
    task = far.finish(far.submit("echo broken >&2; exit 99"))
    assert (outcomes(task), task.attempts.get().exit_code) == (["failed"], 99)
    assert "broken" in task.reason


def test_cancel_ends_a_running_job_and_one_that_waits(far):
    cores = max(far.resource.nodes.values_list("cores", flat=True))
    count = far.resource.nodes.count() + 1
    tasks = far.submit("echo so far; sleep 600", count, cores=cores)
    far.started(tasks[0])
    far.queued_there(tasks[-1])
    control.cancel(Task.objects.all())
    assert {(far.finish(task).state, *outcomes(task)) for task in tasks} == {
        ("cancelled", "cancelled")
    }
    assert text(tasks[0]) == "so far\n"
    far.leaves_nothing()


def test_a_job_cancelled_from_outside_is_named_so(far):
    task = far.submit("echo so far; sleep 600")
    far.place.shell(f"{CANCEL[far.place.provider]} {far.started(task).native_id}")
    far.finish(task)
    assert (task.state, outcomes(task), text(task)) == ("cancelled", ["cancelled"], "so far\n")
    assert "cancelled from outside" in task.reason


def test_a_wall_time_ends_the_task_with_its_output_so_far(far):
    task = far.finish(far.submit("echo so far; sleep 600", wall_time=3))
    assert (task.state, outcomes(task), text(task)) == ("failed", ["wall_time"], "so far\n")


def test_a_submission_that_was_cut_off_after_its_job_was_accepted_is_followed(far):
    far.shim(SUBMIT[far.place.provider], f'$REAL "$@" >> {far.shared}/sent; kill -9 $$')
    task = far.submit(far.gate)
    far.started(task)
    far.until(lambda: Job.objects.get(ours=True).native_id)
    far.open_gate()
    assert (outcomes(far.finish(task)), far.starts(task)) == (["succeeded"], 1)
    assert Job.objects.filter(ours=True).count() == 1


def test_short_tasks_share_a_pilot_which_is_given_back(far):
    far.set_up(packing={"idle_seconds": 1})
    tasks = far.submit("echo answer 1", 40)
    assert {far.finish(task).state for task in tasks} == {"completed"}
    assert {far.starts(task) for task in tasks} == {1}
    far.leaves_nothing()
    assert Job.objects.filter(ours=True).count() < len(tasks) or far.place.name == "htcondor"
    assert any(job.pilot and job.fate == "succeeded" for job in Job.objects.all())


def test_a_task_in_a_pilot_is_told_its_own_cores(far):
    far.set_up(packing={"idle_seconds": 1})
    code = "echo $NCPUS $NSLOTS $SLURM_JOB_CPUS_PER_NODE $SLURM_CPUS_PER_TASK $SLURM_CPUS_ON_NODE"
    tasks = [far.finish(task) for task in far.submit(code, 10, wall_time=30)]
    assert tasks[0].attempts.last().job.pilot
    assert {word for task in tasks for word in text(task).split()} <= {"1"}
    far.leaves_nothing()
