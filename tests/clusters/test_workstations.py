"""`direct` over a real sshd."""

import hashlib
import os
import time

import pytest

from providers.transports.line import Line
from scheduler.actions import catalog, control
from scheduler.models import Event, Pass, Resource, Task
from scheduler.storage import files
from tests.clusters.conftest import far_catalog, outcomes, text

pytestmark = pytest.mark.on("ssh")


@pytest.fixture
def upload(admin_user):
    content = os.urandom(20 << 20)
    file = files.store([content], "in")
    file.owner = admin_user
    file.save()
    return {"data": {"file": file.pk}}, hashlib.sha256(content).hexdigest()


@pytest.fixture
def moved(monkeypatch):
    """The bytes of each piece that arrives. `cut(call)` may break things before a call."""
    call, sizes = Line.call, type("Moved", (list,), {"cut": staticmethod(lambda name: None)})()

    def counted(self, name, seconds=0, blobs=(), **given):
        sizes.cut(name)
        answer = call(self, name, seconds, blobs, **given)
        if name in ("put", "read"):
            sizes.append(sum(map(len, blobs or answer)))
        return answer

    monkeypatch.setattr(Line, "call", counted)
    return sizes


def test_an_input_of_many_tasks_is_sent_once(far, upload, moved):
    inputs, checksum = upload
    tasks = far.submit("sha256sum < in; echo x >> in; rm in", 3, inputs=inputs)
    assert {text(far.finish(task)).split()[0] for task in tasks} == {checksum}
    assert sum(moved) == 20 << 20


def test_a_task_says_so_while_its_inputs_are_copied(far, upload, moved):
    said = {}
    moved.cut = lambda call: said.setdefault(call, Task.objects.get().why)
    far.finish(far.submit(inputs=upload[0]))
    assert said["put"] == ("sending_inputs", "Its inputs are being copied to far.")


@pytest.mark.parametrize("call", ["put", "read"])
def test_a_copy_goes_on_where_it_was_when_sshd_stopped(far, upload, moved, call):
    calls = []

    def cut(name):
        calls.append(name)
        if name == call and calls.count(call) == 2:
            far.place.sshd.stop()

    moved.cut = cut
    inputs, checksum = upload
    task = far.submit("cp in out", inputs=inputs)
    far.until(lambda: far.resource.problem)
    far.place.sshd.start()
    assert (outcomes(far.finish(task)), far.starts(task)) == (["succeeded"], 1)
    assert task.attempts.last().files.get(name="work/out").sha256 == checksum
    assert sum(moved) == 2 * (20 << 20)
    far.until(lambda: not list(far.folder.glob("work/*/attempts/*")))


def test_a_task_goes_on_while_the_connection_is_down_and_the_admin_is_told(far):
    task = far.submit(f"{far.gate}; echo done")
    far.started(task)
    far.place.sshd.stop()
    far.open_gate()
    far.until(lambda: "refused" in far.resource.problem)
    assert Task.objects.get().state == "running"
    far.place.sshd.start()
    assert text(far.finish(task)) == "done\n"
    assert list(Event.objects.filter(kind="resource").values_list("state", flat=True)) == [
        "down",
        "up",
    ]


def test_a_changed_host_key_makes_tasks_wait_until_an_admin_pins_it(far):
    sshd = far.place.sshd
    sshd.stop()
    sshd.change_host_key()
    sshd.start()
    task = far.submit()
    far.until(lambda: "host key" in Task.objects.get().why[1])
    assert "give its public key line as host_key" in far.resource.problem
    document = far_catalog(far.place, far.folder)
    document["resources"][0]["ssh"] = sshd.settings | {"host_key": sshd.host_key}
    catalog.apply(document)
    assert outcomes(far.finish(task)) == ["succeeded"]


@pytest.mark.parametrize(
    ("fault", "secret", "cause"),
    [
        ("port", "127.0.0.1", "it cannot be reached"),
        ("key_file", "/no/such/key", "its login does not work"),
        ("setup", "hunter2", "one of its `setup` lines failed"),
    ],
)
def test_users_are_told_the_cause_but_nothing_of_the_login(
    far, user, api, admin_api, fault, secret, cause
):
    document = far_catalog(far.place, far.folder)
    entry = document["resources"][0]
    entry["trusted_groups"] = ["lab"]
    if fault == "port":
        far.place.sshd.stop()
    elif fault == "key_file":
        entry["ssh"] = entry["ssh"] | {"key_file": secret}
    else:
        entry["settings"]["setup"] = [f"ls /{secret}"]
    catalog.apply(document)
    task = far.submit(user=user)
    far.until(lambda: Task.objects.get().why[0] == "resource_unavailable")
    paths = (f"tasks/{task.pk}/", "resources/", "resources/far/", "events/")
    answers = [api.get(f"/api/v1/{path}") for path in paths]
    answers.append(api.post("/api/v1/quotes/", {"package": "sh"}))
    assert not any(secret in answer.text for answer in answers)
    assert cause in answers[0].json()["reason"] and cause in answers[2].json()["problem"]
    assert secret in admin_api.get("/api/v1/resources/far/").json()["problem"]


def test_a_log_is_read_while_it_grows_and_cancel_ends_the_task(far):
    task = far.submit("seq 99999; sleep 600")
    far.started(task)
    far.until(lambda: text(task).endswith("\n99999\n"))
    control.cancel(Task.objects.all())
    assert outcomes(far.finish(task)) == ["cancelled"]


def test_a_task_cannot_read_the_key_that_opens_its_resource(far):
    key = far.place.sshd.settings["key_file"]
    far.set_up(readable=[os.path.dirname(key)])
    task = far.finish(far.submit(f"cat {key}; wc -l < {key}.pub"))
    assert text(task).split() == ["1"] or far.resource.missing_protections


def test_a_disabled_resource_is_left_alone_once_its_work_has_ended(far, caplog):
    task = far.submit(far.gate)
    far.started(task)
    Resource.objects.update(enabled=False)
    far.open_gate()
    assert far.finish(task).state == "completed"
    drive = Pass.objects.filter(name__startswith="drive")
    far.until(lambda: drive.get().due_at > time.time() + 86400)
    far.place.sshd.stop()
    far.until(lambda: far.resource.problem)
    caplog.clear()
    far.cycle.run("drive", "send", "transfer", "watch")
    assert not caplog.records
    far.place.sshd.start()
    Resource.objects.update(enabled=True)
    assert far.finish(far.submit()).state == "completed"


@pytest.mark.parametrize("scratch", ["$hunter2", "/dev/null/hunter2"])
def test_tasks_wait_while_the_scratch_folder_cannot_be_used(far, scratch):
    far.set_up(scratch=scratch)
    task = far.submit()
    far.until(lambda: Task.objects.get().why[0] == "resource_unavailable")
    reason = Task.objects.get().why[1]
    assert "correct its setting `scratch`" in reason and "hunter2" not in reason
    far.set_up(scratch=str(far.folder / "scratch"))
    assert (outcomes(far.finish(task)), task.faults) == (["succeeded"], 0)
