"""What a cluster can never do ends in a reason, and not in one attempt after another."""

import pytest

from providers.interface import ProviderError
from providers.kinds.pbs import Pbs
from scheduler.actions import catalog
from scheduler.models import Event, Job, Lane, Task
from scheduler.problems import Refused
from tests.clusters.conftest import far_catalog, outcomes

pytestmark = pytest.mark.on("pbs-pro")


def take_and_forget(far):
    far.set_up(grace_seconds=0)
    far.shim("qsub", "echo $$.head")


def test_a_job_that_vanishes_before_it_starts_counts_as_a_fault(far):
    take_and_forget(far)
    task = far.submit()
    first = far.until(lambda: task.attempts.exclude(outcome="").first())
    assert first.outcome == "node_failure" and "before its runner started" in first.reason
    far.unshim("qsub")
    assert (outcomes(far.finish(task))[-1], task.failures) == ("succeeded", 0)


def test_a_pilot_that_vanishes_before_it_starts_is_not_asked_for_again(far):
    take_and_forget(far)
    far.submit(count=10, wall_time=5)
    far.until(lambda: Job.objects.exclude(closed_at=None))
    assert not Lane.objects.get().packable


def test_a_work_folder_that_no_script_can_name_is_a_reason_to_wait(far):
    document = far_catalog(far.place, far.folder)
    document["resources"][0]["workdir"] = str(far.folder / "my work")
    with pytest.raises(Refused, match="only letters, digits"):
        catalog.apply(document)
    (far.folder / "my work").mkdir()
    (far.folder / "link").symlink_to("my work")
    document["resources"][0]["workdir"] = str(far.folder / "link")
    catalog.apply(document)
    task = far.submit()
    far.run_for(2)
    assert task.attempts.count() <= 1 and Event.objects.filter(kind="resource").count() == 1
    assert "only letters, digits" in far.resource.problem
    far.set_up()
    assert outcomes(far.finish(task)) == ["succeeded"]


def test_a_request_that_cannot_be_written_fails_only_its_own_task(far, monkeypatch):
    def script(self, request, *paths, real=Pbs.script):
        if request.exclusive:
            raise ProviderError("it has no word for that", permanent=True)
        return real(self, request, *paths)

    monkeypatch.setattr(Pbs, "script", script)
    odd, usual = far.submit(options={"exclusive": True}), far.submit()
    far.until(lambda: odd.attempts.exclude(outcome=""))
    assert (odd.attempts.first().outcome, far.finish(usual).state) == ("failed", "completed")
    assert "no word for that" in far.finish(odd).reason
    far.leaves_nothing()


def test_a_refused_request_is_sent_once_for_each_try(far):
    far.shim("qsub", f"echo >> {far.shared}/tried; echo 'qsub: Unknown resource' >&2; exit 1")
    task = far.finish(far.submit(retries=1))
    far.leaves_nothing()
    assert (task.reason_code, (far.shared / "tried").read_text()) == ("refused", "\n\n")


def test_an_account_that_is_refused_is_tried_with_one_job_at_a_time(far):
    far.set_up(account="gone", poll_seconds=600)
    far.shim("qsub", f"echo >> {far.shared}/tried; echo 'qsub: Invalid Account' >&2; exit 1")
    far.submit(count=5)
    far.until(lambda: far.resource.put_off)
    far.run_for(0.5)
    assert (far.shared / "tried").read_text() == "\n"


def test_tasks_wait_while_the_cluster_lists_no_nodes(far):
    far.survey()
    far.shim("pbsnodes", "true")
    far.survey()
    tasks = far.submit(count=10, wall_time=5)
    far.run_for(1)
    assert Task.objects.first().why[0] == "nodes_unavailable" and not Job.objects.exists()
    far.unshim("pbsnodes")
    far.survey()
    assert far.finish(tasks[-1]).state == "completed"


def test_a_stray_file_among_the_jobs_folders_stops_nothing(far):
    far.cycle.run()
    (folder,) = far.folder.glob("work/*/jobs")
    (folder / ".DS_Store").touch()
    far.cycle.run()
    assert not far.resource.problem
    assert far.finish(far.submit()).state == "completed"
