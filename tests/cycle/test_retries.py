import pytest

from scheduler.actions import catalog
from scheduler.models import Downtime, Event, Task
from tests.conftest import bench_catalog, sh

# It counts, and saves its count when it is told to.
COUNTER = """
n=0; [ "$0" = resume ] && n=$(cat state)
trap 'echo $n > state; exit 1' USR1
[ -e log ] || echo begun > log
while [ $n -lt {{ params.to }} ]; do n=$((n + 1)); sleep 0.1; done
echo answer $n
"""


@pytest.fixture
def two_nodes(bench, lab):
    """On n1, which is filled first, `sh` is broken."""
    document = bench_catalog()
    nodes = [{"name": name, "cores": 1} for name in ("n1", "n2")]
    document["resources"][0] |= {"nodes": nodes, "trusted_groups": [lab.name]}
    good = document["installations"][0]
    document["installations"].append(
        good | {"version": "2", "program": "/bin/false", "nodes": ["n1"]}
    )
    catalog.apply(document)


def nodes_of(task):
    ran = task.attempts.exclude(outcome="withdrawn")
    return [attempt.launch["holds"][0]["node"] for attempt in ran]


@pytest.mark.usefixtures("bench")
def test_each_retry_waits_twice_as_long(api, cycle):
    task = cycle.finish(api.post("/api/v1/tasks/", sh("false", retries=2, retry_delay=0.3)).json())
    first, second, third = task.attempts.all()
    assert (second.created_at - first.ended_at).total_seconds() >= 0.3
    assert (third.created_at - second.ended_at).total_seconds() >= 0.6
    assert task.state == "failed"


@pytest.mark.usefixtures("two_nodes")
def test_a_retry_prefers_another_node(api, cycle):
    task = cycle.finish(api.post("/api/v1/tasks/", sh(retries=1, retry_delay=0)).json())
    assert (task.state, nodes_of(task)) == ("completed", ["n1", "n2"])


@pytest.mark.usefixtures("two_nodes")
def test_a_node_that_fails_task_after_task_is_set_aside_and_the_admin_told(
    api, cycle, admin_client
):
    for _ in range(7):
        task = cycle.finish(api.post("/api/v1/tasks/", sh(retries=1, retry_delay=0)).json())
    assert nodes_of(task) == ["n2"]
    assert Downtime.objects.get().nodes == ["n1"]
    assert Event.objects.filter(kind="node", node="n1", state="set_aside").count() == 1
    assert "n1 was set aside" in admin_client.get("/admin/").text
    Downtime.objects.get().delete()
    assert nodes_of(cycle.finish(api.post("/api/v1/tasks/", sh()).json())) == ["n1"]


@pytest.mark.usefixtures("two_nodes")
def test_tasks_that_fail_everywhere_set_no_node_aside(api, cycle):
    api.post("/api/v1/tasks/", [sh("false", retries=1, retry_delay=0)] * 12)
    cycle.until(lambda: not Task.objects.exclude(state="failed").exists())
    assert not Downtime.objects.exists()


def counter(most):
    checkpoint = {"files": ["state"], "args": ["resume"], "signal": "SIGUSR1", "most": most}
    package = {
        "name": "counter",
        "params": {"to": {"type": "integer"}},
        "command": ["/bin/sh", "-c", COUNTER],
        "results": {"answer": {"pattern": r"answer (\d+)", "type": "integer"}},
        "checkpoint": checkpoint,
    }
    catalog.apply(
        {"packages": [package], "installations": [{"package": "counter", "resource": "bench"}]}
    )
    return {"package": "counter", "params": {"to": 25}, "wall_time": 2}


@pytest.mark.usefixtures("bench")
def test_a_task_is_signalled_before_its_wall_time_and_goes_on_from_its_checkpoint(api, cycle):
    task = cycle.finish(api.post("/api/v1/tasks/", counter(most=50)).json())
    assert (task.state, task.results, task.failures) == ("completed", {"answer": 25}, 0)
    assert task.restarts == task.attempt_count - 1 >= 1
    assert task.attempts.first().outcome == "wall_time"
    assert api.get(f"/api/v1/tasks/{task.pk}/files/log").getvalue() == b"begun\n"


@pytest.mark.usefixtures("bench")
def test_past_its_cap_a_task_fails_and_a_retry_goes_on_from_the_checkpoint(api, cycle):
    task = cycle.finish(api.post("/api/v1/tasks/", counter(most=0)).json())
    assert (task.state, task.reason_code) == ("failed", "wall_time")
    api.post(f"/api/v1/tasks/{task.pk}/retry/")
    assert cycle.finish(task).attempts.last().commands[0][-1] == "resume"


@pytest.mark.usefixtures("bench")
def test_making_room_fails_no_task_that_has_used_up_its_checkpoints(api, admin_api, cycle):
    (package,) = bench_catalog()["packages"]
    checkpoint = {"files": ["state"], "args": ["resume"], "signal": "SIGUSR1", "most": 0}
    catalog.apply({"packages": [package | {"checkpoint": checkpoint}]})
    asked = sh("echo 1 > state; echo saved; sleep 1000", preemptible=True)
    task = cycle.finish(api.post("/api/v1/tasks/", asked).json(), "running")
    cycle.until(lambda: api.get(f"/api/v1/tasks/{task.pk}/stdout").getvalue() == b"saved\n")
    urgent = sh(priority="urgent", options={"exclusive": True})
    cycle.finish(admin_api.post("/api/v1/tasks/", urgent).json())
    assert cycle.finish(task, "running").state == "running"
