"""What follows a task that is run again does not start on what that task left before."""

from scheduler.models import Task
from tests.workflows.conftest import step

TWO = {"over": {"cores": [1, 1]}}


def test_a_queued_final_step_waits_again_and_runs_once(submit):
    flow = submit(step("a"), final=step("end", not_before=3600))
    flow.cycle.until(lambda: flow.task("end").state == "queued")
    flow.post("rerun", step="a")
    assert flow.task("end").state == "defined"
    Task.objects.update(not_before=None)
    assert flow.rest() == "completed"
    assert flow.task("end").attempt_count == 1


def test_a_manual_task_cannot_be_started_while_its_origin_runs_again(submit):
    flow = submit(step("a", sweep=TWO), step("b", each={"task": "a"}, launch="manual"))
    assert flow.rest() == "blocked"
    flow.post("rerun", step="a", numbers="1")
    assert flow.post("start", step="b", numbers="1").status_code == 409
    assert flow.post("start", step="b", numbers="2").status_code == 200
    assert flow.rest() == "blocked"
    assert flow.post("start", step="b", numbers="1").status_code == 200


def test_a_person_is_asked_again_only_if_the_results_that_they_saw_are_replaced(submit, shared):
    count = f"echo >> {shared}/runs; echo answer $(wc -l < {shared}/runs)"
    taken = {"x": {"task": "a", "result": "answer"}}
    flow = submit(step("a", count), step("b", "echo answer {{ x }}", params=taken, launch="manual"))
    flow.rest()
    flow.post("start", params={"x": 7})
    assert (flow.rest(), flow.answers("b")) == ("completed", [7])
    flow.post("rerun", step="b")
    assert (flow.rest(), flow.answers("b")) == ("completed", [7])
    flow.post("rerun", step="a")
    flow.post("rerun", step="b")
    assert flow.rest() == "blocked"
    flow.post("start")
    assert (flow.rest(), flow.answers("b")) == ("completed", [2])


def test_nothing_is_taken_from_a_task_further_up_that_is_running_again(submit):
    flow = submit(
        step("a", "echo 1 > x", sweep=TWO),
        step("b", each={"task": "a"}),
        step("c", each={"task": "b"}, files=[{"task": "a", "path": "x"}]),
    )
    flow.rest()
    flow.post("rerun", step="a", numbers="1")
    flow.post("rerun", step="c", numbers="1")
    assert "a 1 is being run again" in flow.tasks("c")[0].reason
    assert flow.rest() == "failed"
    flow.post("retry")
    assert flow.rest() == "completed"


def test_numbers_that_overlap_without_end_are_refused(submit, monkeypatch):
    monkeypatch.setattr("scheduler.actions.workflows.control.MOST_TASKS", 2)
    flow = submit(step("a", sweep=TWO))
    assert flow.post("cancel", numbers="1-2,1,2,1-2:2").status_code == 400
