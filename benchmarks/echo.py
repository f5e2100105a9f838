"""A site that runs `echo`, with default settings, and what is timed on it."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from benchmarks import WARM_UP
from tests.live import LiveSite, live_site, processes_in, until

PACKAGE = {
    "name": "echo",
    "params": {"n": {"type": "integer"}},
    "command": ["{{ program }}", "answer", "{{ params.n }}"],
    "results": {"answer": {"pattern": r"answer (\d+)", "type": "integer"}},
}


def task(number: int) -> dict[str, Any]:
    return {"package": "echo", "params": {"n": number}}


@contextmanager
def echo_site(slots: int, database_server: str) -> Iterator[LiveSite]:
    with tempfile.TemporaryDirectory() as folder, live_site(Path(folder), database_server) as site:
        site.sign_in_as_admin()
        site.apply(
            {
                "resources": [{"name": "bench", "nodes": [{"name": "n1", "cores": slots}]}],
                "packages": [PACKAGE],
                "installations": [{"package": "echo", "resource": "bench", "program": "/bin/echo"}],
            }
        )
        site.start()
        assert site.get("resources/bench/")["missing_protections"] == []
        batch_seconds(site, WARM_UP)
        time.sleep(4)  # until the planner has forgotten that these tasks are short
        yield site


def batch_seconds(site: LiveSite, count: int) -> float:
    """From the POST until the API shows no task that has not ended."""
    tasks = [task(number) for number in range(count)]
    began = time.perf_counter()
    site.submit(tasks)
    until(lambda: not site.get("tasks/?state=queued&limit=1")["results"], 3600, 0.5)
    until(site.is_idle, 3600, 0.1)
    seconds = time.perf_counter() - began
    answers = [each["results"]["answer"] for each in site.all_tasks()[:count]]
    assert sorted(answers) == list(range(count))
    return seconds


def median_latency(site: LiveSite, count: int = 41) -> float:
    """From the POST of one task on an idle site until a GET shows it completed."""

    def one() -> float:
        time.sleep(0.5)
        began = time.perf_counter()
        path = f"tasks/{site.submit(task(1))['id']}/"
        until(lambda: site.get(path)["state"] == "completed", every=0.005)
        return time.perf_counter() - began

    return statistics.median(one() for _ in range(count))


def idle_cost(site: LiveSite, seconds: float = 30) -> tuple[float, float]:
    """The part of a core and the megabytes (PSS) of server, workers, runners and keepers."""
    processes = {*site.processes(), *processes_in(site.data)}

    def used(process: psutil.Process) -> float:
        return sum(process.cpu_times()[:4]) if process.is_running() else 0

    megabytes = sum(p.memory_full_info().pss for p in processes) / 2**20
    before = {process: used(process) for process in processes}
    time.sleep(seconds)
    return sum(max(used(p) - before[p], 0) for p in processes) / seconds, megabytes
