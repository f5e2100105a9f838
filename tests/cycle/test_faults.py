"""The cycle while things break."""

import errno
import os
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from providers.interface import ProviderError
from providers.kinds.direct import Direct
from scheduler.actions import catalog, control
from scheduler.actions.submit import Submission
from scheduler.cycle import reconcile
from scheduler.cycle.lease import Lease, LeaseLost
from scheduler.cycle.plan import plan
from scheduler.models import Attempt, Event, File, Pass, Phase, Resource, Task
from scheduler.models.passes import wake
from scheduler.storage import files
from tests.conftest import bench_catalog, sh
from tests.live import kill, processes_in, until


@pytest.fixture
def submit(admin_user, tmp_path):
    catalog.apply(bench_catalog(writable=[str(tmp_path)], grace_seconds=0.2))

    def submit(*tasks):
        submission = Submission(admin_user)
        submission.add_all(tasks)
        return submission.store()

    return submit


def home():
    return Path(Resource.objects.get().connect().transport.facts()["home"])


def outcomes(task):
    return list(task.attempts.values_list("outcome", flat=True))


def test_a_failed_poll_changes_no_task(submit, cycle, monkeypatch, tmp_path):
    (task,) = submit(sh(f"until [ -e {tmp_path}/go ]; do sleep 0.02; done"))
    cycle.finish(task, "running")
    with monkeypatch.context() as patch:
        patch.setattr(Direct, "_call", lambda *_, **__: _raise(ProviderError("it is silent")))
        (tmp_path / "go").touch()
        (second,) = submit(sh())
        for _ in range(3):
            cycle.run()
        assert Task.objects.get(pk=task.pk).state == "running"
        assert Task.objects.get(pk=second.pk).why[1] == "Waiting for bench, because it is silent."
    assert outcomes(cycle.finish(task)) == ["succeeded"]
    assert [e.state for e in Event.objects.filter(kind="resource").order_by("id")] == ["down", "up"]


def _raise(error):
    raise error


@pytest.mark.parametrize("arrived", [True, False])
def test_a_launch_with_no_answer_runs_once(submit, cycle, monkeypatch, tmp_path, arrived):
    launch = Direct.launch

    def cut_off(self, offers, nodes):
        monkeypatch.undo()
        if arrived:
            launch(self, offers, nodes)
        raise ProviderError("no answer")

    monkeypatch.setattr(Direct, "launch", cut_off)
    (task,) = submit(sh(f"echo ran >> {tmp_path}/ledger"))
    assert outcomes(cycle.finish(task)) == ["succeeded"]
    assert (tmp_path / "ledger").read_text() == "ran\n"


def test_an_attempt_whose_runner_lost_its_journal_is_lost_and_tried_anew(submit, cycle, tmp_path):
    (task,) = submit(sh(f"[ -e {tmp_path}/again ] || sleep 600"))
    cycle.finish(task, "running")
    until(lambda: list(home().glob("attempts/*/stdout")))
    until(lambda: not kill(found := processes_in(home().parent)) and not found)
    shutil.rmtree(home())
    (tmp_path / "again").touch()
    assert outcomes(cycle.finish(task)) == ["lost", "succeeded"]


def test_an_attempt_that_an_admin_gave_up_is_ended_when_it_turns_up(submit, cycle):
    (task,) = submit(sh("sleep 600"))
    cycle.finish(task, "running")
    control.cancel(Task.objects.all())
    control.give_up(Task.objects.all())
    assert (Task.objects.get().state, outcomes(task)) == ("cancelled", ["lost"])
    cycle.until(lambda: not list(home().glob("attempts/*")))


def collecting(cycle, submit, code):
    (task,) = submit(sh(code))
    until(lambda: cycle.run("plan", "drive") or Attempt.objects.filter(phase=Phase.COLLECTING))
    return task


def test_a_copy_that_was_cut_off_resumes_and_the_task_is_not_run_again(submit, cycle, monkeypatch):
    task = collecting(cycle, submit, "for n in 1 2 3 4; do seq 9999 > $n; done")
    store, copied = files.store, []

    def full_after_four(chunks, name):
        if len(copied) == 4 and not resumed:
            raise OSError(errno.ENOSPC, "No space left on device")
        copied.append(name)
        return store(chunks, name)

    resumed = False
    monkeypatch.setattr("scheduler.storage.outputs.store", full_after_four)
    cycle.run("transfer")
    row = Task.objects.get()
    assert (row.state, row.reason_code, File.objects.count()) == ("running", "storing_outputs", 4)
    resumed = True
    assert outcomes(cycle.finish(task)) == ["succeeded"]
    assert len(copied) == len(set(copied)) == File.objects.count() == 6


def test_outputs_that_vanished_do_not_count_as_completed(submit, cycle):
    task = collecting(cycle, submit, "seq 9999")
    shutil.rmtree(next(home().glob("attempts/*")))
    assert outcomes(cycle.finish(task)) == ["lost", "succeeded"]


def test_a_work_folder_that_cannot_be_made_is_the_reason_to_wait(submit, cycle, tmp_path):
    (tmp_path / "file").touch()
    document = bench_catalog()
    document["resources"][0]["workdir"] = str(tmp_path / "file")
    catalog.apply(document)
    (task,) = submit(sh())
    cycle.until(lambda: "Not a directory" in Task.objects.get().why[1])
    catalog.apply(bench_catalog())
    assert (cycle.finish(task).state, Task.objects.get().faults) == ("completed", 0)


def test_tasks_handed_ahead_that_turn_out_long_come_back(submit, cycle, monkeypatch):
    monkeypatch.setattr("scheduler.actions.queue.RECENT", timedelta(hours=1))
    cycle.finish(submit(sh())[0])
    submit(*[sh("sleep 600")] * 6)
    cycle.until(lambda: Attempt.objects.filter(phase=Phase.RUNNING).count() == 4)
    assert Task.objects.filter(state="scheduled").count() == 2
    monkeypatch.undo()
    monkeypatch.setattr(reconcile, "LONGEST_WAIT", timedelta(0))
    cycle.until(lambda: Task.objects.filter(state="queued").count() == 2)
    assert {(t.failures, t.faults) for t in Task.objects.all()} == {(0, 0)}


def test_a_worker_that_lost_its_lease_writes_nothing(submit):
    submit(sh())
    paused = Lease.take(Pass.objects.get(name="plan"), "one")
    Lease.take(Pass.objects.get(name="plan"), "two")
    with pytest.raises(LeaseLost):
        plan(paused)
    paused.release(0)
    assert (Attempt.objects.count(), Pass.objects.get(name="plan").holder) == (0, "two")


def test_a_pass_that_is_woken_while_it_runs_is_due_again(db):
    row = Pass.objects.get(name="plan")
    lease = Lease.take(row, "one")
    assert Lease.take(row, "two") is None
    wake("plan")
    lease.release(30)
    assert Pass.objects.get(name="plan").due_at == 0


def test_an_older_copy_of_the_database_catches_up_with_its_runner(submit, cycle):
    Pass.objects.update(fence=1000)
    cycle.run()
    Pass.objects.update(fence=0)
    assert cycle.finish(submit(sh())[0]).state == "completed"


def test_a_folder_that_cannot_be_listed_is_not_taken_for_empty(submit, cycle, monkeypatch):
    task = collecting(cycle, submit, "seq 9999 > big")
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", lambda _: _raise(OSError(errno.EIO, "Input/output error")))
        cycle.run("transfer")
    assert Task.objects.get().reason_code == "storing_outputs"
    assert cycle.finish(task).attempts.get().files.filter(name="work/big").exists()


def test_an_output_too_large_for_the_disk_says_so_and_can_be_cancelled(submit, cycle, settings):
    size = shutil.disk_usage(settings.DATA).total
    task = collecting(cycle, submit, f"dd if=/dev/null of=sparse bs=1 seek={size}")
    cycle.run("transfer")
    assert "disk has no room" in Task.objects.get().reason
    control.cancel(Task.objects.all())
    assert cycle.finish(task).state == "cancelled"


def test_a_folder_that_cannot_be_made_is_tried_again_after_a_pause(submit, cycle):
    cycle.run()
    (home() / "attempts").rmdir()
    (task,) = submit(sh())
    cycle.until(lambda: "node_failure" in outcomes(task))
    cycle.run()
    row = Task.objects.get()
    assert (row.state, row.attempt_count, row.failures) == ("queued", 1, 0)
    assert "could not be started on bench" in row.why[1] and "Postponed until" in row.why[1]


def test_an_attempt_that_turns_up_again_gets_a_whole_grace_period_next_time(submit, cycle):
    (task,) = submit(sh("sleep 600"))
    cycle.finish(task, "running")
    Attempt.objects.update(missing_since=task.created_at)
    cycle.run()
    assert Attempt.objects.get().missing_since is None
