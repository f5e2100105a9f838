"""A real server with its django-q workers, broken for real."""

import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.conftest import bench_catalog, sh
from tests.live import kill, processes_in, until


@pytest.fixture
def shared(site, tmp_path):
    (tmp_path / "shared").mkdir()
    site.apply(bench_catalog(writable=[str(tmp_path / "shared")]))
    return tmp_path / "shared"


def lines(path):
    return path.read_text().split() if path.exists() else []


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def test_500_tasks_each_run_once_through_two_kills_of_the_server(site, shared):
    site.start()
    ledger = shared / "ledger"
    code = f"echo $JOBFERRY_TASK >> {ledger}; sleep 0.05; echo answer $JOBFERRY_TASK"
    # Every tenth has outputs that need a transfer pass.
    made = site.submit([sh(code + ("; seq 9999 > big" if n % 10 == 0 else "")) for n in range(500)])
    for reached in (100, 300):
        until(lambda: len(lines(ledger)) >= reached)  # noqa: B023
        site.crash()
        assert len(lines(ledger)) < 500
        site.start()
    until(site.is_idle, 120, 0.2)
    tasks = site.all_tasks()
    assert {(t["state"], t["results"]["answer"] == t["id"]) for t in tasks} == {("completed", True)}
    assert Counter(lines(ledger)) == {str(task["id"]): 1 for task in made}
    events = site.get("events/?limit=10000")["results"]
    assert Counter(e["task"] for e in events if e["state"] == "completed") == {
        t["id"]: 1 for t in made
    }
    until(lambda: not list(site.data.glob("runners/*/attempts/*")))


def test_ctrl_c_stops_the_server_cleanly_and_its_task_goes_on(site, shared):
    site.start()
    task = site.submit(sh(f"until [ -e {shared}/go ]; do sleep 0.05; done; echo answer 1"))
    site.wait(task, "running")
    processes = site.processes()
    site.server.send_signal(signal.SIGINT)
    assert site.server.wait(30) == 0
    until(lambda: not alive(processes))
    assert "Traceback" not in site.log.read_text()
    (shared / "go").touch()
    until(lambda: not processes_in(site.data))
    site.start()
    done = site.wait(task)
    assert (done["results"], len(done["attempts"])) == ({"answer": 1}, 1)


def test_killed_children_are_replaced_and_none_outlives_the_server(site, shared):
    site.start()
    site.wait(site.submit(sh()))
    leaves = [process for process in site.processes() if not process.children()]
    kill(leaves)
    until(site.healthy)
    assert site.wait(site.submit(sh()))["state"] == "completed"
    processes = site.processes()
    site.server.kill()
    until(lambda: not alive(processes))


def test_an_accepted_task_is_on_disk_and_separate_workers_share_the_load(site, shared):
    site.start("--no-worker")
    made = site.submit([sh(f"echo $JOBFERRY_TASK >> {shared}/ledger")] * 200)
    site.crash()
    site.start("--no-worker")
    assert {task["state"] for task in site.all_tasks()} == {"queued"}
    argv = [sys.executable, "-m", "jobferry", "worker"]
    workers = [subprocess.Popen(argv, env=site.env) for _ in range(2)]
    try:
        until(site.is_idle, 120, 0.2)
    finally:
        for worker in workers:
            worker.terminate()
    assert [worker.wait(30) for worker in workers] == [0, 0]
    assert sorted(map(int, lines(shared / "ledger"))) == [task["id"] for task in made]


def test_racing_requests_with_one_key_make_one_task_and_the_feed_skips_nothing(site, shared):
    site.start()

    def post(number):
        headers = {"Idempotency-Key": str(number // 4)}
        return site.api.post("tasks/", json=sh(), headers=headers).raise_for_status().json()["id"]

    seen, cursor = [], ""
    with ThreadPoolExecutor(8) as pool:
        posts = [pool.submit(post, number) for number in range(120)]
        while sum(event["state"] == "completed" for event in seen) < 30:
            page = site.get(f"events/?after={cursor}")
            seen, cursor = seen + page["results"], page["cursor"]
    assert sorted(Counter(post.result() for post in posts).values()) == [4] * 30
    assert seen == site.get("events/")["results"]


@pytest.mark.skipif(
    sys.platform != "linux" or subprocess.run(["sh", "-c", "unshare -rm true"]).returncode != 0,
    reason="needs a user namespace to make a small disk",
)
def test_on_a_full_disk_a_task_says_so_and_waits(site, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    document = bench_catalog()
    document["resources"][0]["workdir"] = str(disk)
    site.apply(document)
    mount = f'mount -t tmpfs -o size=20m tmpfs {disk} && exec "$@"'
    site.start(wrapper=["unshare", "-rm", "sh", "-c", mount, "sh"])
    assert site.wait(site.submit(sh()))["state"] == "completed"
    filler = Path(f"/proc/{site.server.pid}/root{disk}/filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(21 << 20))
    task = site.submit(sh())
    until(lambda: "No space left on device" in site.get(f"tasks/{task['id']}/")["reason"])
    filler.unlink()
    assert site.wait(task)["state"] == "completed"
