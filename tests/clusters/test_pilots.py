"""Packing, on a real Slurm."""

from datetime import timedelta

import pytest
from django.utils import timezone

from scheduler.actions import control
from scheduler.models import Attempt, Job, Task
from tests.clusters.conftest import outcomes

pytestmark = pytest.mark.on("slurm")


def pilots():
    return Job.objects.filter(ours=True).exclude(pool="")


def all_complete(far, tasks):
    far.until(lambda: not Task.objects.filter(state__in=["queued", "scheduled", "running"]))
    assert set(Task.objects.values_list("state", flat=True)) == {"completed"}


@pytest.mark.parametrize(
    ("packing", "cores"), [({"max": 6}, 6), ({"unit": "nodes", "min": 2, "max": 1}, 8)]
)
def test_pilots_grow_with_the_queue_up_to_the_maximum(far, packing, cores):
    far.set_up(packing={**packing, "idle_seconds": 1})
    far.finish(far.submit("sleep 1"))
    far.submit(far.gate, 60)
    far.until(lambda: Task.objects.filter(state="running").count() == cores)
    assert sum(pilots().values_list("cores", flat=True)) == cores
    far.open_gate()
    all_complete(far, Task.objects.all())
    assert Job.objects.filter(ours=True, pool="").count() == 1
    if "min" in packing:
        far.run_for(2)
        assert pilots().open().count() == 2
        far.set_up()
    far.leaves_nothing()


def test_a_task_cut_off_by_its_pilots_end_gets_a_job_of_its_own(far):
    far.set_up(packing={"max": 2})
    far.finish(far.submit())
    tasks = far.submit(far.gate, 12)
    ids = {far.started(task).native_id for task in tasks[:2]}
    far.place.shell(f"scancel {' '.join(ids)}")
    far.until(lambda: outcomes(tasks[0]) and outcomes(tasks[1]))
    far.open_gate()
    all_complete(far, tasks)
    for task in Task.objects.filter(pk__in=[tasks[0].pk, tasks[1].pk]):
        assert (outcomes(task), task.failures) == (["preempted", "succeeded"], 0)
        assert not task.attempts.last().job.pilot
    assert [far.starts(task) for task in tasks] == [2, 2, *[1] * 10]


def test_no_task_starts_in_a_pilot_that_will_end_too_soon(far):
    far.set_up(packing={"max": 1})
    far.finish(far.submit(wall_time=100))
    tasks = far.submit(far.gate, 10, wall_time=100)
    first = far.started(tasks[0])
    far.place.shell(f"scontrol update job={first.native_id} TimeLimit=1")
    far.until(lambda: pilots().filter(wall_time=60))
    far.run_for(0.5)
    far.open_gate()
    all_complete(far, tasks)
    assert Attempt.objects.filter(job=first, started_at__isnull=False).count() == 1


def test_a_pilot_that_still_waits_is_given_back_when_its_tasks_are_gone(far):
    far.place.shell("sbatch -N 3 --exclusive -o /dev/null --wrap 'sleep 600'")
    far.submit(count=20, wall_time=5)
    far.until(lambda: pilots().filter(state="waiting"))
    assert {task.why[0] for task in Task.objects.all()} == {"waiting_for_pilot"}
    control.cancel(Task.objects.all())
    far.leaves_nothing()
    assert len(far.place.shell("squeue -h").splitlines()) == 1


def test_tasks_get_jobs_of_their_own_where_pilots_are_refused(far):
    far.set_up(directives=["-p high"], packing={"wall_time": 7200})
    all_complete(far, far.submit(count=10, wall_time=5))
    assert not Attempt.objects.filter(job__in=pilots())


def test_a_waiting_job_moves_into_a_pilot_that_a_long_task_keeps(far):
    far.place.shell("sbatch -w n2,n3 --exclusive -o /dev/null --wrap 'sleep 600'")
    far.until(lambda: far.place.shell("squeue -ht R"))
    far.set_up(packing={"unit": "nodes", "max": 1, "idle_seconds": 1, "short_seconds": 600})
    far.finish(far.submit())
    far.submit(f"mkdir {far.shared}/first && {far.gate}; true", 12)
    far.until(lambda: Task.objects.filter(state="completed").count() == 12)
    wide, apart = far.submit(cores=2), far.submit(cores=2, options={"account": "other"})
    far.queued_there(wide)
    far.queued_there(apart)
    Attempt.objects.filter(phase="running").update(started_at=timezone.now() - timedelta(hours=1))
    assert far.finish(wide).attempts.last().job.pilot
    assert (wide.attempts.count(), outcomes(wide), far.starts(wide)) == (2, ["succeeded"], 1)
    assert apart.attempts.get().job.stop_at is None
