"""A real Slurm while things break. Where it cannot be made to, a shim answers in its words."""

import os
import time
from pathlib import Path

import psutil
import pytest

from scheduler.actions import control
from scheduler.models import Attempt, Job, Task
from tests.clusters.conftest import outcomes, text
from tests.live import kill, processes_in, until

pytestmark = pytest.mark.on("slurm")

TIMED_OUT = "Batch job submission failed: Socket timed out on send/recv operation"
AT_THE_LIMIT = (
    "sbatch: error: AssocMaxSubmitJobLimit\nsbatch: error: Batch job submission failed: "
    "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
)


def second_time_quick(far):
    return f"echo so far; [ -e {far.shared}/go ] || sleep 600"


def ran_again_without_a_failure(far, task, fault):
    far.open_gate()
    far.finish(task)
    assert (outcomes(task), far.starts(task)) == ([fault, "succeeded"], 2)
    assert (task.failures, task.requeues, text(task, number=1)) == (0, 1, "so far\n")


def running(far, task):
    job = far.started(task)
    far.until(lambda: text(task) and far.queued_there(task))
    return job


def test_a_preemption_is_no_failure(far):
    task = far.submit(f"trap 'exit 0' TERM; {second_time_quick(far)} & wait")
    running(far, task)
    far.open_gate()
    far.place.shell("sbatch -p high -N 3 -n 12 -o /dev/null --wrap 'sleep 1'")
    ran_again_without_a_failure(far, task, "preempted")


def test_a_job_that_slurm_requeues_runs_its_attempt_only_once(far):
    task = far.submit(second_time_quick(far))
    job = running(far, task).native_id
    far.place.shell(f"scontrol update job={job} requeue=1; scontrol requeue {job}", root=True)
    ran_again_without_a_failure(far, task, "preempted")
    far.leaves_nothing()


def test_a_node_that_dies_is_no_failure(far):
    task = far.submit(second_time_quick(far))
    (node,) = running(far, task).nodes
    far.place.bed("kill-node", node)
    try:
        # Slurm would take half a minute to notice.
        far.place.shell(f"scontrol update node={node} state=down reason=dead", root=True)
        ran_again_without_a_failure(far, task, "node_failure")
    finally:
        far.place.shell(f"scontrol update node={node} state=resume", root=True)
        far.place.bed("start")


def test_a_restart_of_the_controller_changes_no_task(far):
    first = far.submit(far.gate)
    far.started(first)
    second = far.submit()
    far.cycle.run("plan")
    far.place.bed("restart-controller")
    far.open_gate()
    assert [outcomes(far.finish(task)) for task in (first, second)] == [["succeeded"]] * 2


def test_a_listing_that_fails_or_misses_a_job_changes_no_task(far):
    task = far.submit(far.gate)
    far.started(task)
    far.shim("squeue", f"echo >> {far.shared}/asked; echo 'Socket timed out' >&2; exit 1")
    far.until(lambda: far.resource.status_errors == 2)
    assert "Socket timed out" in far.resource.problem
    far.shim("squeue", "true")
    far.until(lambda: Job.objects.get().missing_since)
    far.unshim("squeue")
    far.until(lambda: not Job.objects.get().missing_since)
    assert (Task.objects.get().state, far.resource.problem) == ("running", "")
    far.open_gate()
    assert outcomes(far.finish(task)) == ["succeeded"]


def test_status_is_one_query_for_all_jobs_and_no_more_often_than_set(far):
    far.set_up(poll_seconds=1)
    far.shim("squeue", f'echo >> {far.shared}/asked; exec $REAL "$@"')
    began, logins = time.monotonic(), far.place.sshd.logins()
    far.started(far.submit(far.gate, 6)[-1])
    far.run_for(2)
    assert 1 <= len((far.shared / "asked").read_text()) <= time.monotonic() - began + 1
    assert far.place.sshd.logins() == logins


def test_a_submission_that_timed_out_and_never_arrived_cannot_start_late(far):
    far.shim("sbatch", f'cp "${{@: -1}}" {far.shared}/late; echo "{TIMED_OUT}" >&2; exit 1')
    task = far.submit()
    far.until(lambda: Task.objects.get().reason_code == "submitting")
    far.unshim("sbatch")
    far.until(lambda: outcomes(task))
    far.place.shell(f"sbatch {far.shared}/late")
    assert outcomes(far.finish(task)) == ["node_failure", "succeeded"]
    until(lambda: not far.place.shell("squeue -h"))
    assert (far.starts(task), task.failures) == (1, 0)


def test_a_submit_limit_means_waiting(far):
    far.shim("sbatch", f'echo >> {far.shared}/tried; echo "{AT_THE_LIMIT}" >&2; exit 1')
    tasks = far.submit(count=3)
    far.until(
        lambda: (far.shared / "tried").exists() and len((far.shared / "tried").read_text()) > 2
    )
    later = far.submit()
    far.until(lambda: {task.why[0] for task in Task.objects.all()} == {"submit_limit"})
    control.cancel(Task.objects.filter(pk=tasks[0].pk))
    assert far.finish(tasks[0]).state == "cancelled"
    far.unshim("sbatch")
    for task in [*tasks[1:], later]:
        assert (far.finish(task).attempt_count, task.faults, task.state) == (1, 0, "completed")


def test_a_job_killed_for_memory_with_no_record_shows_slurms_reason(far):
    task = far.submit("echo so far; sleep 600", memory_mb=100)
    running(far, task)
    far.shim("squeue", '$REAL "$@" | sed s/FAILED/OUT_OF_MEMORY/')  # the bed has no cgroups
    doomed = processes_in(far.folder / "work" / far.resource.key.hex[:12] / "jobs")
    for process in doomed:
        process.suspend()
    kill(doomed)
    far.finish(task)
    assert (task.reason_code, outcomes(task), text(task)) == (
        "out_of_memory",
        ["out_of_memory"],
        "so far\n",
    )
    assert "OUT_OF_MEMORY" in task.reason


def test_a_state_that_we_do_not_know_counts_as_alive(far):
    far.set_up(grace_seconds=0)
    far.shim("squeue", '$REAL "$@" | sed s/RUNNING/PONDERING/')
    task = far.submit(far.gate)
    far.until(lambda: Job.objects.filter(state="unknown", raw_state="PONDERING"))
    far.run_for(1)
    far.open_gate()
    assert outcomes(far.finish(task)) == ["succeeded"]


@pytest.mark.parametrize("hidden", ["journal", "attempts/*/work/big"])
def test_what_a_shared_folder_hides_for_a_while_is_waited_for(far, hidden):
    far.set_up(grace_seconds=60)
    task = far.submit(f"seq 9999 > big; {far.gate}")
    far.started(task)
    far.open_gate()
    until(lambda: not far.place.shell("squeue -h"))
    (path,) = far.folder.glob(f"work/*/jobs/*/{hidden}")
    path.rename(far.shared / "away")
    far.run_for(1.5)
    assert Task.objects.get().state == "running"
    (far.shared / "away").rename(path)
    assert (outcomes(far.finish(task)), text(task, "work/big")[-5:]) == (["succeeded"], "9999\n")


def test_a_job_that_cannot_start_our_runner_gives_its_own_words(far):
    far.set_up(setup=[*far.place.setup, '[ -z "$SLURM_JOB_ID" ] || { echo no such disk; exit 3; }'])
    task = far.submit()
    far.until(lambda: outcomes(task))
    attempt = Attempt.objects.get()
    assert attempt.outcome == "node_failure" and "no such disk" in attempt.reason


@pytest.fixture
def small_cgroup():
    """The line that puts a shell in a group of 150 MB, as a Slurm with cgroups does."""
    name = f"job_{os.getpid()}"
    old = Path("/sys/fs/cgroup/memory").is_dir()
    folder = Path("/sys/fs/cgroup", "memory" * old, name)
    try:
        folder.mkdir()
    except OSError:
        pytest.skip("needs the right to make a cgroup")
    try:
        limit = folder / ("memory.limit_in_bytes" if old else "memory.max")
        if not limit.exists() or psutil.swap_memory().total:
            pytest.skip("needs the memory controller, and no swap")
        limit.write_text("150M")
        yield f'[ -z "$SLURM_JOB_ID" ] || echo $$ > {folder}/cgroup.procs'
    finally:
        until(lambda: not (folder / "cgroup.procs").read_text())
        folder.rmdir()


def test_a_child_that_the_jobs_limit_kills_fails_a_parent_that_exits_0(small_cgroup, far):
    far.set_up(setup=[*far.place.setup, small_cgroup])
    task = far.finish(far.submit("head -c 900M /dev/zero | tail -n 1 > /dev/null; exit 0"))
    assert (outcomes(task), task.reason_code) == (["out_of_memory"], "out_of_memory")
