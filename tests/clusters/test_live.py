"""A real server, with its own workers, in front of a real Slurm."""

import shutil
from collections import Counter

import pytest

from tests.catalog.bundled import bundled
from tests.clusters.conftest import far_catalog
from tests.conftest import sh
from tests.live import kill, processes_in, until

pytestmark = pytest.mark.on("slurm")


@pytest.fixture
def cluster(site, place, tmp_path):
    site.apply(far_catalog(place, tmp_path, poll_seconds=1, grace_seconds=10))
    site.start()
    yield site
    site.stop()
    place.clear()
    kill(processes_in(tmp_path))


def test_no_task_is_lost_or_run_twice_while_workers_sshd_and_slurm_are_killed(
    cluster, place, tmp_path
):
    ledger = tmp_path / "shared" / "ledger"
    ledger.touch()
    code = f"echo $JOBFERRY_TASK >> {ledger}; seq 9999 > big; sleep 0.1"
    alone = [sh(code, cores=1, wall_time=600 + number) for number in range(8)]
    tasks = cluster.submit([*alone, *[sh(code, cores=1)] * 150])
    logins = place.sshd.logins()

    def after(count):
        until(lambda: len(ledger.read_text().split()) >= count, 90)

    for count in (2, 25):
        after(count)
        cluster.crash()
        cluster.start()
    assert place.sshd.logins() == logins
    after(70)
    place.sshd.stop()
    place.bed("restart-controller")
    place.sshd.start()
    until(cluster.is_idle, 120, 0.2)
    assert {task["state"] for task in cluster.all_tasks()} == {"completed"}
    assert Counter(map(int, ledger.read_text().split())) == Counter(task["id"] for task in tasks)


@pytest.mark.skipif(not shutil.which("nwchem"), reason="NWChem is not installed")
def test_nwchem_runs_across_two_nodes(cluster):
    launcher = ["mpirun", "-np", "{{ cores }}"]
    installation = {"package": "NWChem", "resource": "far", "program": shutil.which("nwchem")}
    limit = {"package": "NWChem", "max_cores": 8, "max_nodes": 2}
    cluster.apply(
        {"installations": [installation | {"launcher": launcher}], "pack_limits": [limit]}
    )
    inputs = {"input": bundled("NWChem").inputs["input"].sample.model_dump()}
    task = {"package": "NWChem", "inputs": inputs, "resource": "far", "cores": 2, "nodes": 2}
    task = cluster.wait(cluster.submit(task))
    assert task["state"] == "completed", cluster.api.get(f"tasks/{task['id']}/stderr").text
    assert task["results"]["energy"] == pytest.approx(-76.01, abs=0.01)
    assert len({each["node"] for each in task["attempts"][0]["allocations"]}) == 2
