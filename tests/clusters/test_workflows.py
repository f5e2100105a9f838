"""What workflows bring to far resources: own programs, gathered files and checkpoints."""

import pytest

from scheduler.actions import catalog
from scheduler.actions.submit import Submission
from scheduler.actions.workflows.submit import WorkflowSubmission
from tests.clusters.conftest import outcomes, text


@pytest.mark.on("ssh", "slurm")
def test_an_own_program_is_sent_once_and_a_final_step_gathers_there(far):
    program = {
        "name": "double",
        "text": "#!/bin/sh\necho $(($2 * 2)) > out",
    }  # it is run as `sh -c` is
    task = {"package": "sh", "cores": 1, "params": {"code": "{{ n }}"}, "name": "scan"}
    final = {"package": "sh", "cores": 1, "params": {"code": "cat scan/*/out"}}
    body = {"sweep": {"task": task, "over": {"n": "1-3"}}, "program": program, "final": final}
    workflow = WorkflowSubmission(far.user, body).store()
    assert text(far.finish(workflow.tasks.get(name="final"))) == "2\n4\n6\n"
    assert len([path for path in far.folder.glob("work/*/inputs/*") if path.is_dir()]) == 1


@pytest.mark.on("slurm")
def test_a_preempted_task_goes_on_from_its_checkpoint_and_uses_no_retry(far):
    code = f"""
    [ "$0" = resume ] && exec cat state
    trap 'echo saved > state; exit' TERM
    touch {far.shared}/begun; while true; do sleep 0.1; done
    """
    checkpoint = {"files": ["state"], "args": ["resume"]}
    package = {"name": "saver", "command": ["/bin/sh", "-c", code], "checkpoint": checkpoint}
    catalog.apply(
        {"packages": [package], "installations": [{"package": "saver", "resource": "far"}]}
    )
    submission = Submission(far.user)
    submission.add({"package": "saver"})
    (task,) = submission.store()
    far.until((far.shared / "begun").exists)
    far.place.shell("sbatch -p high -N3 --exclusive -t1 -o /dev/null --wrap true")
    far.finish(task)
    assert (outcomes(task), text(task)) == (["preempted", "succeeded"], "saved\n")
    assert (task.restarts, task.failures, task.faults) == (1, 0, 0)
