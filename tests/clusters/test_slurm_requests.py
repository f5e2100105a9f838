"""What jobs ask of a real Slurm, and what is found out about it."""

import os
import shutil
from datetime import timedelta

import pytest
from django.utils import timezone

from scheduler.actions import catalog
from scheduler.models import Downtime, Installation, Job, Node, Task
from scheduler.problems import Refused
from tests.clusters.conftest import outcomes, text

pytestmark = pytest.mark.on("slurm")


def shown(far, job):
    words = far.place.shell(f"scontrol show job {job.native_id}").split()
    return dict(word.split("=", 1) for word in words if "=" in word)


def refusal(far, **fields):
    with pytest.raises(Refused) as refused:
        far.submit(**fields)
    return str(refused.value)


def test_nodes_are_found_with_their_racks_features_and_others_load(far):
    far.place.shell("sbatch -w n2 -c 3 -o /dev/null -J theirs --wrap 'sleep 600'")
    far.started(far.submit("sleep 600", cores=2, options={"nodes": ["n1"]}))
    far.until(lambda: far.survey() or Job.objects.filter(name="theirs", state="running"))
    far.survey()
    columns = ("name", "cores", "gpus", "rack", "software", "busy_cores")
    assert list(far.resource.nodes.values_list(*columns)) == [
        ("n1", 4, 0, "rack1", "avx2 linux", 0),
        ("n2", 4, 0, "rack1", "avx2 bigdisk linux", 3),
        ("n3", 4, 1, "rack2", "linux", 0),
    ]
    far.shim("scontrol", "exit 1")
    far.shim("sinfo", "exit 1")
    far.survey()
    states = set(far.resource.nodes.values_list("state", "raw_state"))
    assert states == {("unknown", "it could not be read")}  # all users see these words


def test_a_job_carries_what_its_task_and_its_template_ask(far):
    far.set_up(
        account="lab", templates={"slow": {"wall_time": 2 * 86400, "directives": ["--comment=hi"]}}
    )
    options = {"template": "slow", "avoid_nodes": ["n1"]}
    task = far.submit(
        f"echo $SLURM_JOB_ID; {far.gate}", cores=3, memory_mb=500, gpus=1, options=options
    )
    job = far.started(task)
    asked = {"CPUs/Task": "3", "NumTasks": "1", "MinMemoryNode": "500M", "TimeLimit": "2-00:00:00"}
    asked |= {"Account": "lab", "Comment": "hi", "NodeList": "n3"}
    assert asked.items() <= shown(far, job).items()
    assert far.until(lambda: text(task)) == f"{job.native_id}\n"
    other = far.submit(far.gate, wall_time=30, options={"queue": "high", "exclusive": True})
    asked = {"Partition": "high", "TimeLimit": "00:01:00", "NumCPUs": "4"}
    assert asked.items() <= shown(far, far.started(other)).items()


def test_what_the_cluster_is_known_not_to_have_is_refused_with_the_cure(far):
    assert "Choose from: high, low" in refusal(far, options={"queue": "express"})
    assert "no template 'gpu'" in refusal(far, options={"template": "gpu"})
    assert "no node 'n9'" in refusal(far, options={"nodes": ["n9"]})
    assert "at most 3600 s" in refusal(far, options={"queue": "high"}, wall_time=7200)
    assert "its largest node has 4" in refusal(far, cores=5)
    assert "options.account" in refusal(far, options={"account": "a\n#SBATCH --x"})


@pytest.mark.parametrize("directives", [["--constraint=nowhere"], ["-p high", "--time=600"]])
def test_a_job_that_can_never_run_fails_its_task_with_the_clusters_words(far, directives):
    far.set_up(templates={"odd": {"directives": directives}})
    task = far.finish(far.submit(options={"template": "odd"}))
    assert (task.state, task.reason_code) == ("failed", "refused")
    assert "feature" in task.reason or "Partition" in task.reason
    far.leaves_nothing()


def test_a_missing_queue_in_the_settings_makes_tasks_wait_until_it_is_mended(far):
    far.set_up(queue="lwo")
    task = far.submit()
    far.until(lambda: "Did you mean 'low'" in Task.objects.get().why[1])
    far.set_up()
    assert outcomes(far.finish(task)) == ["succeeded"]


def test_only_so_many_jobs_wait_there_and_the_rest_can_go_elsewhere(far):
    far.set_up(max_waiting=2)
    far.place.shell("sbatch -N 3 --exclusive -o /dev/null --wrap 'sleep 600'")
    tasks = far.submit(count=5)
    far.queued_there(tasks[1])
    assert [Task.objects.get(pk=t.pk).why[0] for t in tasks] == [
        *["remote_queue"] * 2,
        *["queue_full"] * 3,
    ]
    near = {"name": "near", "settings": {"writable": [str(far.shared)]}}
    catalog.apply(
        {
            "resources": [near],
            "installations": [{"package": "sh", "resource": "near", "program": "/bin/sh"}],
        }
    )
    assert {far.finish(task).attempts.get().resource_name for task in tasks[2:]} == {"near"}


def test_drained_nodes_and_downtimes_are_kept_clear(far):
    Node.objects.filter(name="n1").update(enabled=False)
    soon = timezone.now() + timedelta(hours=1)
    Downtime.objects.create(
        resource=far.resource,
        nodes=["n2"],
        starts_at=soon,
        ends_at=soon + timedelta(1),
        reason="new disks",
    )
    long = far.submit(wall_time=7200, options={"nodes": ["n2"]})
    short = far.submit(wall_time=600, options={"avoid_nodes": ["n3"]})
    assert far.finish(short).attempts.get().allocations.get().node == "n2"
    assert far.finish(far.submit(wall_time=7200)).attempts.get().allocations.get().node == "n3"
    code, words = Task.objects.get(pk=long.pk).why
    assert code == "downtime" and "new disks" in words


def test_a_waiting_job_is_taken_back_from_a_node_that_is_drained(far):
    blocker = far.place.shell("sbatch --parsable -N 3 --exclusive -o /dev/null --wrap 'sleep 600'")
    task = far.submit()
    far.queued_there(task)
    Node.objects.exclude(name="n3").update(enabled=False)
    far.until(lambda: task.attempts.count() == 2)
    far.place.shell(f"scancel {blocker}")
    assert far.finish(task).attempts.last().allocations.get().node == "n3"
    assert (outcomes(task), task.requeues) == (["succeeded"], 0)


@pytest.mark.parametrize("closure", ["drain", "downtime"])
def test_a_waiting_job_is_taken_back_when_a_node_that_it_could_use_returns(far, closure):
    far.place.shell("sbatch -w n2,n3 --exclusive -o /dev/null --wrap 'sleep 600'")
    far.until(lambda: far.place.shell("squeue -ht R"))
    if closure == "drain":
        Node.objects.filter(name="n1").update(enabled=False)
    else:
        now = timezone.now()
        far.resource.downtimes.create(nodes=["n1"], starts_at=now, ends_at=now + timedelta(1))
    free, choosy = far.submit(), far.submit(options={"avoid_nodes": ["n1"]})
    far.queued_there(free)
    job = far.queued_there(choosy)
    Node.objects.update(enabled=True)
    Downtime.objects.all().delete()
    assert far.finish(free).attempts.last().allocations.get().node == "n1"
    assert (free.attempts.count(), outcomes(free), free.requeues) == (2, ["succeeded"], 0)
    assert (choosy.attempts.get().job, choosy.attempts.get().job.stop_at) == (job, None)


needs_mpi = pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")


@needs_mpi
def test_mpi_on_one_node_is_confined_and_across_nodes_is_for_the_trusted(far, user):
    Installation.objects.filter(package__name="mpi").update(
        launcher=["mpirun", "-np", "{{ cores }}"]
    )
    code = f"echo $SLURMD_NODENAME; cat {far.folder}/secret; true"
    (far.folder / "secret").write_text("open\n")
    one = far.finish(far.submit(code, package="mpi", cores=3))
    assert one.state == "completed", text(one, "stderr")
    assert len(text(one).split()) == far.starts(one) == 3
    assert "trusted groups" in refusal(far, user=user, package="mpi", cores=4, nodes=2)
    two = far.finish(far.submit(code, package="mpi", cores=4, nodes=2))
    nodes = list(two.attempts.get().allocations.values_list("node", "cores"))
    assert [cores for _, cores in nodes] == [2, 2]
    usage = {"cpu_seconds", "peak_mb"}
    assert usage <= one.attempts.get().record.keys() and usage.isdisjoint(two.attempts.get().record)
    assert sorted(text(two).split()) == sorted([name for name, _ in nodes] * 2 + ["open"] * 4)


def test_a_task_works_on_scratch_and_its_log_and_outputs_come_back(far):
    far.set_up(scratch=str(far.folder / "scratch"))
    task = far.submit(f"pwd; seq 9999 > big; {far.gate}")
    far.started(task)
    assert far.until(lambda: text(task)).startswith(str(far.folder / "scratch"))
    far.open_gate()
    assert text(far.finish(task), "work/big").split()[-1] == "9999"
    (root,) = (far.folder / "scratch").iterdir()
    assert os.listdir(root) == []


def test_a_bad_scratch_folder_is_told_with_its_cure_and_without_its_path(far):
    far.set_up(scratch="/dev/null/hunter2")
    task = far.submit()
    first = far.until(lambda: task.attempts.exclude(outcome="").first())
    assert first.outcome == "node_failure"
    assert "setting `scratch`" in first.reason and "hunter2" not in first.reason


def test_a_drained_node_that_the_site_has_removed_is_named_in_no_job(far):
    Node.objects.create(resource=far.resource, name="gone", cores=4, discovered=True, enabled=False)
    far.survey()
    assert outcomes(far.finish(far.submit())) == ["succeeded"]
