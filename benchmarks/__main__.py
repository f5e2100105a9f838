"""`make bench`: tasks a second beside xargs and HyperQueue, then latency and the cost of idling."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

from benchmarks import echo

Timer = Callable[[int, int], float]


def xargs(count: int, slots: int) -> float:
    numbers = "\n".join(map(str, range(count)))
    began = time.perf_counter()
    command = ["xargs", "-P", str(slots), "-n", "1", "/bin/echo", "answer"]
    subprocess.run(command, input=numbers, text=True, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def hyperqueue(count: int, slots: int) -> float:
    loopback_only = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    with tempfile.TemporaryDirectory() as folder:
        run = [sys.executable, "-m", "benchmarks.hyperqueue_run", str(count), str(slots), folder]
        done = subprocess.run([*loopback_only, *run], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"HyperQueue did not run:\n{done.stderr[-2000:]}")
    return float(done.stdout.split()[-1])


def jobferry(database_server: str, count: int, slots: int) -> float:
    with echo.echo_site(slots, database_server) as site:
        return echo.batch_seconds(site, count)


def throughput(timers: dict[str, Timer], count: int, runs: int, widths: list[int]) -> None:
    rates: dict[tuple[str, int], list[float]] = {}
    for _ in range(runs):
        for slots in widths:
            for name, timer in timers.items():
                os.sync()  # so that no run pays for the writes of the one before
                rates.setdefault((name, slots), []).append(count / timer(count, slots))
    print(f"| tasks/s, median of {runs} (range) |", *(f"{n} at a time |" for n in widths))
    print("| --- |", *("--- |" for _ in widths))
    for name in timers:
        cells = (rates[name, slots] for slots in widths)
        print(
            f"| {name} |",
            *(f"{statistics.median(r):.0f} ({min(r):.0f} to {max(r):.0f}) |" for r in cells),
        )


def quiet(databases: dict[str, str]) -> None:
    print("\n| database | one task, ms | idle, % of a core | idle, MB |\n| --- | --- | --- | --- |")
    for name, server in databases.items():
        with echo.echo_site(2, server) as site:
            latency = echo.median_latency(site)
            part, megabytes = echo.idle_cost(site)
        print(f"| {name} | {latency * 1000:.0f} | {part * 100:.1f} | {megabytes:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description="With DATABASE_URL set, PostgreSQL is timed too.")
    parser.add_argument("--tasks", type=int, default=3000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--slots", type=int, nargs="+", default=[2, 16])
    parser.add_argument("--only", choices=["throughput", "quiet"])
    options = parser.parse_args()
    databases = {"SQLite": ""}
    if os.environ.get("DATABASE_URL"):
        databases["PostgreSQL"] = os.environ["DATABASE_URL"]
    timers: dict[str, Timer] = {"xargs -P": xargs, "HyperQueue": hyperqueue}
    timers |= {f"jobferry, {name}": partial(jobferry, url) for name, url in databases.items()}
    if options.only != "quiet":
        throughput(timers, options.tasks, options.runs, options.slots)
    if options.only != "throughput":
        quiet(databases)


main()
