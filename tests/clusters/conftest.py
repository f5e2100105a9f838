"""The whole cycle on far resources, with this test in the place of django-q."""

import time

import pytest

from scheduler.actions import catalog
from scheduler.actions.submit import Submission
from scheduler.models import Job, Node, Resource, Task
from scheduler.storage import outputs
from tests.conftest import bench_catalog
from tests.live import kill, processes_in, until


def far_catalog(place, folder, **settings):
    """The resource `far` with `sh` on it. Its tasks may write to `folder`/shared."""
    (folder / "shared").mkdir(exist_ok=True)
    usual = {"poll_seconds": 0.3, "grace_seconds": 3, "writable": [str(folder / "shared")]}
    document = bench_catalog()
    document["resources"] = [place.resource(folder / "work", **usual | settings)]
    document["packages"].append({**document["packages"][0], "name": "mpi", "parallel": "mpi"})
    document["installations"] = [
        {"package": name, "resource": "far", "program": "/bin/sh"} for name in ("sh", "mpi")
    ]
    document["pack_limits"] = [
        {"package": "sh", "max_cores": 64, "max_nodes": 1},
        {"package": "mpi", "max_cores": 64, "max_nodes": 3},
    ]
    return document


class Far:
    def __init__(self, place, folder, cycle, user):
        self.place, self.folder, self.cycle, self.user = place, folder, cycle, user
        self.shared, self.shims = folder / "shared", folder / "shims"
        self.shims.mkdir()
        self.gate = f"until [ -e {self.shared}/go ]; do sleep 0.05; done"

    def set_up(self, **settings):
        setup = [*self.place.setup, f"PATH={self.shims}:$PATH"]
        catalog.apply(far_catalog(self.place, self.folder, **{"setup": setup} | settings))

    @property
    def resource(self):
        return Resource.objects.get(name="far")

    def shim(self, command, code):
        """Put bash in front of one of the batch system's commands, which it has as $REAL."""
        real = self.place.shell(f"command -v {command}")
        draft = self.shims / f"{command}.new"
        draft.write_text(f"#!/bin/bash\nREAL={real}\n{code}\n")
        draft.chmod(0o755)
        draft.rename(self.shims / command)

    def unshim(self, command):
        (self.shims / command).unlink()

    def submit(self, code="true", count=1, user=None, **fields):
        """Each task writes its id to the ledger as it starts."""
        code = f"echo $JOBFERRY_TASK >> {self.shared}/ledger; {code}"
        submission = Submission(user or self.user)
        submission.add_all(
            [{"package": "sh", "params": {"code": code}, "cores": 1, **fields}] * count
        )
        tasks = submission.store()
        return tasks[0] if count == 1 else tasks

    def starts(self, task):
        ledger = self.shared / "ledger"
        return ledger.read_text().split().count(str(task.pk)) if ledger.exists() else 0

    def open_gate(self):
        (self.shared / "go").touch()

    def until(self, condition, seconds=90):
        def step():
            # The workstation is this machine, whose other work must not decide a test.
            Node.objects.filter(resource__provider="direct").update(busy_cores=0)
            return self.cycle.run() or condition()

        return until(step, seconds, 0.05)

    def run_for(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def finish(self, task):
        self.until(lambda: task.refresh_from_db() or task.ended)
        return task

    def started(self, task, times=1):
        """Its job, once its program has begun."""
        running = Task.objects.filter(pk=task.pk, state="running")
        self.until(lambda: self.starts(task) == times and running.exists())
        return task.attempts.last().job

    def queued_there(self, task):
        """Its job, once the batch system has listed it."""
        return self.until(
            lambda: Job.objects.filter(attempts__task=task).exclude(raw_state="").first()
        )

    def survey(self):
        self.cycle.run("watch")

    def leaves_nothing(self):
        self.until(lambda: not self.resource.busy and not list(self.folder.glob("work/*/jobs/*")))


def outcomes(task):
    return list(
        task.attempts.exclude(outcome__in=["", "withdrawn"]).values_list("outcome", flat=True)
    )


def text(task, path="stdout", number=None):
    with outputs.open_file(outputs.latest_attempt(task, number), path) as stream:
        return stream.read().decode()


@pytest.fixture
def far(place, tmp_path, cycle, admin_user, monkeypatch):
    monkeypatch.setattr("scheduler.cycle.jobs.queueing.KEPT_SECONDS", 0.5)
    made = Far(place, tmp_path, cycle, admin_user)
    made.set_up()
    yield made
    if connection := made.resource.connection:
        connection.close()
    place.clear()
    kill(processes_in(tmp_path))
