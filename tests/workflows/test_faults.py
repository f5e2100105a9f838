"""What goes wrong in one workflow is told there, and holds up no other."""

import errno

import pytest

from scheduler.actions.workflows import expanding, fanning
from scheduler.models import File, User
from scheduler.storage import files
from tests.conftest import client_of, sh
from tests.live import until
from tests.workflows.conftest import step


def end_without_expanding(flow, name):
    until(lambda: flow.cycle.run("plan", "drive", "send", "transfer") or flow.task(name).ended)
    flow.cycle.run("plan")


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device", "/var/lib/secret")


@pytest.mark.parametrize(
    ("broken", "fields"),
    [
        ("taking.written_by", {"final": step("b", files=[{"task": "a", "path": "x"}])}),
        ("taking.written_by", {"files": [{"task": "a", "path": "x"}]}),
        ("fanning.written_by", {"each": {"task": "a", "files": "x"}}),
    ],
)
def test_a_fault_of_the_server_fails_one_step_until_it_is_retried(
    submit, monkeypatch, broken, fields
):
    with monkeypatch.context() as patch:
        patch.setattr(f"scheduler.actions.workflows.{broken}", full_disk)
        first = step("a", "touch x")
        flow = submit(first, **fields) if "final" in fields else submit(first, step("b", **fields))
        other = submit(step("a"), step("b", after=["a"]), final=step("c"))
        assert (flow.rest(), other.rest()) == ("failed", "completed")
    assert "No space left on device" in flow.get()["reason"]
    assert "secret" not in flow.get()["reason"]
    flow.post("retry")
    assert flow.rest() == "completed"


def test_a_stored_file_that_is_gone_fails_the_fan_out(submit):
    flow = submit(
        step("a", "yes gone | head -c 100000 > x"), step("b", each={"task": "a", "frames": "x"})
    )
    end_without_expanding(flow, "a")
    files.path_of(File.objects.get(size=100000).sha256).unlink()
    assert flow.rest() == "failed"
    assert "No such file" in flow.get()["reason"]


def test_a_sweep_whose_project_is_deleted_says_so(submit, monkeypatch, user):
    monkeypatch.setattr("scheduler.api.workflows.EXPAND_SECONDS", 0)
    project = user.groups.create(name="p")
    flow = submit(step("a", "{{ n }}", sweep={"over": {"n": "1-2"}}), project="p")
    project.delete()
    assert flow.rest() == "blocked"
    assert "There is no project 'p'" in flow.get()["reason"]


def test_a_fan_out_is_not_chosen_from_results_that_a_rerun_has_replaced(submit, monkeypatch):
    flow = submit(step("a", "echo $$ > x"), step("b", "cat x", each={"task": "a", "files": "x"}))
    items = fanning.items

    def overtaken(*arguments):
        monkeypatch.setattr(fanning, "items", items)
        found = items(*arguments)
        flow.post("rerun", step="a")
        end_without_expanding(flow, "a")
        return found

    end_without_expanding(flow, "a")
    monkeypatch.setattr(fanning, "items", overtaken)
    flow.cycle.run("expand")
    assert flow.rest() == "completed"
    latest = flow.api.get(f"/api/v1/tasks/{flow.task('a').pk}/files/x").getvalue().decode()
    assert flow.stdout("b") == latest


def test_heavy_tasks_are_stored_in_small_batches(submit, monkeypatch):
    sizes, store = [], expanding.Submission.store
    monkeypatch.setattr(expanding, "BATCH_BYTES", 2500)
    monkeypatch.setattr(
        expanding.Submission, "store", lambda self: sizes.append(len(self.drafts)) or store(self)
    )
    flow = submit(step("a", "{{ n }}", metadata={"m": "x" * 1000}, sweep={"over": {"n": "1-7"}}))
    assert [task.index for task in flow.tasks("a")] == list(range(1, 8))
    assert max(sizes) == 3


def test_an_input_that_filling_would_blow_up_fails_only_its_task(api, cycle, bench):
    data = {"name": "in", "text": "{{ x }}" * 1000, "fill": True}
    huge = {"package": "sh", "params": {"x": "x" * 100_000}, "inputs": {"data": data}}
    first, second = api.post("/api/v1/tasks/", [huge, sh()]).json()
    assert "64 MB" in cycle.finish(first).reason
    assert cycle.finish(second).state == "completed"


def test_a_url_is_fetched_once_for_a_whole_workflow(submit, monkeypatch):
    answers = iter([b"answer 1", b"answer 2"])
    monkeypatch.setattr("scheduler.storage.urls.addresses_of", lambda url: [])
    monkeypatch.setattr("scheduler.storage.urls.download", lambda url: [next(answers)])
    inputs = {"data": {"url": "https://example.invalid/in"}}
    flow = submit(step("a", "cat in", inputs=inputs), final=step("b", "cat in", inputs=inputs))
    assert flow.rest() == "completed"
    assert flow.answers("a") == flow.answers("b") == [1]


def test_a_project_sees_its_own_steps_and_no_more_of_a_workflow(submit, user):
    other = User.objects.create_user("other")
    other.groups.add(user.groups.create(name="p"))
    flow, api = submit(step("a", "echo 1 > x"), step("b", project="p")), client_of(other)
    flow.rest()
    assert api.get(flow.url + "files.zip").status_code == 404
    listed = api.get(f"/api/v1/tasks/?workflow={flow.answer['id']}").json()["results"]
    assert [task["name"] for task in listed] == ["b"]
    assert {e["task"] for e in api.get("/api/v1/events/").json()["results"]} <= {
        *(flow.task("b").pk, None)
    }
    assert not File.objects.visible_to(other).exists()
