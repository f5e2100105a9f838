"""Short tasks through Slurm over SSH, beside the same as a job array. It needs root."""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks import echo
from tests.live import kill, live_site, processes_in, until
from tests.testbeds.places import Place, started


def job_array(place: Place, count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = "/bin/echo answer $SLURM_ARRAY_TASK_ID"
        began = time.perf_counter()
        place.shell(f"sbatch --array=0-{count - 1} -o {folder}/%a --wrap '{command}'")
        until(lambda: not place.shell("squeue -h"), 3600, 0.25)
        seconds = time.perf_counter() - began
        answers = [int(path.read_text().split()[1]) for path in Path(folder).iterdir()]
    assert sorted(answers) == list(range(count))
    return seconds


def jobferry(place: Place, count: int) -> float:
    """On a new site that has never run a task, and has no pilot."""
    with tempfile.TemporaryDirectory() as name, live_site(folder := Path(name)) as site:
        site.sign_in_as_admin()
        installation = {"package": "echo", "resource": "far", "program": "/bin/echo"}
        resources = [place.resource(folder / "work")]
        site.apply(
            {"resources": resources, "packages": [echo.PACKAGE], "installations": [installation]}
        )
        site.start()
        assert site.get("resources/far/")["missing_protections"] == []
        try:
            return echo.batch_seconds(site, count)
        finally:
            site.stop()
            place.clear()
            until(lambda: not place.shell("squeue -h"))
            kill(processes_in(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print("| job array, s | jobferry, s | times faster |\n| --- | --- | --- |")
    with started("slurm") as place:
        for _ in range(options.runs):
            theirs, ours = job_array(place, options.tasks), jobferry(place, options.tasks)
            print(f"| {theirs:.1f} | {ours:.1f} | {theirs / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main()
