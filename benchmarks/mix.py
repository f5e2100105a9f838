"""Turnaround of a mix of small and large runs: `python -m benchmarks.mix [--measure]`.

`--measure` runs the bundled packages on 1 and 2 cores and renews mix.csv; use a quiet machine.
The replay draws tasks evenly from that table. The estimator starts with no history.
"""

import argparse
import csv
import math
import random
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.inputs import OF_SIZE
from scheduler.estimation.fitting import fit
from scheduler.estimation.runs import Run
from scheduler.estimation.sources import Learned, Subject
from scheduler.planning.estimate import Estimate
from scheduler.planning.policy import Policy
from scheduler.planning.site import (
    Demand,
    Installation,
    Limit,
    Node,
    Person,
    Resource,
    Site,
    Timing,
    Way,
)
from scheduler.replay.baselines import FirstComeFirstServed
from scheduler.replay.playing import Job, Played, Predictor, play
from tests.live import live_site

TABLE = Path(__file__).with_name("mix.csv")
CORES, TASKS, PEOPLE, SEEDS = 2, 1000, 5, 3
SIZES = {
    "tblite": (2, 10, 30),
    "xtb": (2, 8, 24),
    "MOPAC": (5, 50, 200),
    "NWChem": (1, 2, 5),
    "Psi4": (1, 2, 5),
    "LAMMPS": (3, 7, 14),
    "GROMACS": (50, 400, 2500),
}
Times = dict[tuple[str, int], dict[int, float]]  # by package and size, then by cores


def measure() -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as folder, live_site(Path(folder)) as site:
        site.sign_in_as_admin()
        site.start()
        for package, sizes in SIZES.items():
            for size in sizes:
                for cores in range(1, CORES + 1):
                    answer = site.api.post("tasks/", json=OF_SIZE[package](size) | {"cores": cores})
                    if "too_many_cores" in answer.text:  # the package caps a small input
                        continue
                    ended = site.wait(answer.raise_for_status().json(), seconds=1800)
                    assert ended["state"] == "completed", ended["reason"]
                    yield [package, size, cores, round(ended["attempts"][-1]["seconds"], 3)]


class Learning(Predictor):
    """The server's estimator, fitted anew whenever a package's runs have grown by a quarter."""

    def __init__(self) -> None:
        self.runs: dict[str, list[Run]] = defaultdict(list)
        self.learned: dict[str, Learned] = defaultdict(Learned)

    def _of(self, job: Job, ways: Sequence[Way]) -> list[Estimate | None]:
        return self.learned[job.demand.package].estimates([(_subject(job), w) for w in ways], 0)

    def estimate(self, job: Job, now: float) -> Estimate | None:
        return self._of(job, [Way("pc", 1)])[0]

    def timing(self, job: Job) -> Timing:
        return lambda ways: self._of(job, ways)

    def learn(self, played: Played, now: float) -> None:
        package = played.job.demand.package
        runs, model = self.runs[package], self.learned[package].model
        runs.append(Run(_subject(played.job).case(played.option.way), played.seconds))
        if model is None or len(runs) >= 1.25 * model.runs:
            self.learned[package] = Learned(fit(runs, model))


def _subject(job: Job) -> Subject:
    return Subject("", {"size": job.kind}, {})


def jobs_of(times: Times, load: float, seed: int, widest: bool) -> list[Job]:
    """`load` is the part of the machine that the tasks would take on their most cores.

    At infinity they all arrive at once.
    """
    draw, jobs, at = random.Random(seed), [], 0.0
    gap = fmean(max(own) * own[max(own)] for own in times.values()) / (CORES * load)
    for number in range(TASKS):
        (package, size), own = draw.choice(list(times.items()))
        noise, person = draw.lognormvariate(0, 0.1), Person(draw.randrange(PEOPLE))
        demand = Demand(package, min_cores=max(own) if widest else 1, max_cores=max(own))
        noisy = {cores: seconds * noise for cores, seconds in own.items()}
        at += draw.expovariate(1) * gap
        jobs.append(Job(number, at, person, demand, _lookup(noisy), kind=size))
    return jobs


def _lookup(by_cores: dict[int, float]) -> Callable[[Way], float]:
    return lambda way: by_cores[way.cores]


def turnaround(times: Times, load: float, ours: bool) -> float:
    installed = tuple(Installation(0, package) for package in SIZES)
    limits = {"": (Limit("", frozenset(), CORES, 1, "the limit"),)}
    site = Site((Resource("pc", (Node("n", CORES),), installed),), limits)
    runs = []
    for seed in range(SEEDS):
        jobs = jobs_of(times, load, seed, widest=not ours)
        runs += play(
            site, jobs, *((Policy(), Learning()) if ours else (FirstComeFirstServed(), Predictor()))
        )
    assert len(runs) == SEEDS * TASKS
    return fmean(run.start + run.seconds - run.job.arrival for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measure", action="store_true")
    if parser.parse_args().measure:
        rows = [["package", "size", "cores", "seconds"], *measure()]
        with TABLE.open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
    times: Times = defaultdict(dict)
    for row in csv.DictReader(TABLE.read_text().splitlines()):
        times[row["package"], int(row["size"])][int(row["cores"])] = float(row["seconds"])
    for load in (0.3, 0.5, 0.7, 0.9, math.inf):
        plain, ours = (turnaround(times, load, ours) for ours in (False, True))
        print(
            f"load {load}: widest first {plain:.1f} s, ours {ours:.1f} s; {plain / ours:.2f} times"
        )


if __name__ == "__main__":
    main()
