"""A long chain and a large sweep of `echo`, and `jobferry ls` beside them."""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from benchmarks import echo
from tests.live import LiveSite, until

Figure = tuple[str, str]


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    answer = call()
    return time.perf_counter() - began, answer


def post(site: LiveSite, path: str, body: Any = None) -> Any:
    return site.api.post(path, json=body).raise_for_status().json()


def state_of(site: LiveSite, workflow: Any) -> Any:
    return site.get(f"workflows/{workflow['id']}/?steps=false")


def to_the_end(site: LiveSite, body: Any, every: float) -> float:
    began = time.perf_counter()
    workflow = post(site, "workflows/?steps=false", body)
    until(lambda: state_of(site, workflow)["state"] not in ("queued", "running"), 3600, every)
    assert state_of(site, workflow)["state"] == "completed"
    return time.perf_counter() - began


def sweep(count: int) -> dict[str, Any]:
    return {"sweep": {"task": {"package": "echo"}, "over": {"n": f"1-{count}"}}}


def chain(site: LiveSite, length: int) -> Iterator[Figure]:
    steps = [
        echo.task(n) | {"name": f"s{n}", "after": [f"s{n - 1}"] if n else []} for n in range(length)
    ]
    seconds = to_the_end(site, {"tasks": steps}, 0.25)
    yield f"A chain of {length:,} steps, ms a step", f"{seconds / length * 1000:.0f}"


def large_sweep(site: LiveSite, count: int) -> Iterator[Figure]:
    rates = [3000 / to_the_end(site, sweep(3000), 0.1) for _ in range(3)]
    seconds, workflow = timed(lambda: post(site, "workflows/", sweep(count)))
    yield f"A sweep of {count:,} is accepted, s", f"{seconds:.1f}"
    tasks = f"tasks/?workflow={workflow['id']}&numbers="
    until(lambda: site.get(f"{tasks}1")["results"][0]["started_at"])
    first = site.get(f"{tasks}1")["results"][0]
    yield "Its first task starts, s", f"{_between(first['created_at'], first['started_at']):.1f}"
    until(lambda: site.api.get(f"{tasks}{count}").is_success, 600, 1)

    def done() -> int:
        return int(state_of(site, workflow)["counts"].get("completed", 0))

    before = done()
    seconds, after = timed(lambda: (time.sleep(15), done())[1])  # type: ignore[func-returns-value]
    yield "Tasks/s of a sweep of 3,000 alone", f"{statistics.median(rates):.0f}"
    yield "Tasks/s with the large one queued", f"{(after - before) / seconds:.0f}"
    yield from another_user(site)
    listing = [timed(lambda: site.command("ls", check=True))[0] for _ in range(9)]
    yield "`jobferry ls` while it runs, ms", f"{statistics.median(listing) * 1000:.0f}"
    began = time.perf_counter()
    post(site, f"workflows/{workflow['id']}/cancel/")
    until(lambda: state_of(site, workflow)["state"] == "cancelled", 600, 0.1)
    yield "It is cancelled, s", f"{time.perf_counter() - began:.1f}"
    listing = [timed(lambda: site.command("ls", check=True))[0] for _ in range(9)]
    yield "`jobferry ls` after that, ms", f"{statistics.median(listing) * 1000:.0f}"
    for path in ("results/", "results.csv", "results.xlsx", "files.zip"):
        url = f"workflows/{workflow['id']}/{path}"
        seconds, _ = timed(lambda: site.api.get(url, timeout=900).raise_for_status())  # noqa: B023
        yield f"Its `{path}`, s", f"{seconds:.1f}"


def another_user(site: LiveSite) -> Iterator[Figure]:
    headers = {"Authorization": f"Bearer {site.token_for('other')}"}
    waits = []
    for _ in range(7):
        task = site.wait(site.api.post("tasks/", json=echo.task(1), headers=headers).json())
        waits.append(_between(task["created_at"], task["started_at"]))
    yield "Another user's task starts, s", f"{statistics.median(waits):.2f}"


def _between(first: str, second: str) -> float:
    return (datetime.fromisoformat(second) - datetime.fromisoformat(first)).total_seconds()


def main() -> None:
    parser = argparse.ArgumentParser(description=f"{__doc__} It uses DATABASE_URL if that is set.")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--tasks", type=int, default=100_000)
    options = parser.parse_args()
    for measure, size in ((chain, options.steps), (large_sweep, options.tasks)):
        if size:
            with echo.echo_site(2, os.environ.get("DATABASE_URL", "")) as site:
                for figure in measure(site, size):
                    print("| {} | {} |".format(*figure), flush=True)


if __name__ == "__main__":
    main()
