"""Queue order on real logs: `python -m benchmarks.queues LOG.swf.gz...`.

Each policy runs through the planner. With `--jobs`, a log is cut into parts of so many, of which
at most `--parts` are replayed, evenly spread.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from scheduler.replay import swf
from scheduler.replay.baselines import POLICIES
from scheduler.replay.playing import play
from scheduler.replay.scoring import score

COMPARED = ("easy", "easy++", "default")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--parts", type=int, default=3)
    options = parser.parse_args()
    slowdowns: dict[str, list[float]] = defaultdict(list)
    print("log, cores, first job; slowdown (longest wait in hours) of", *COMPARED, "; its seconds")
    for path in options.logs:
        site, jobs = swf.read(path).staged()
        size = min(options.jobs or len(jobs), len(jobs))
        firsts = range(0, len(jobs) - size + 1, size)
        for first in firsts[:: -(-len(firsts) // options.parts)]:
            cells = [path.name.split(".")[0], f"{site.capacity:,}", f"{first:,}"]
            for name in COMPARED:
                (policy, predictor), began = POLICIES[name], time.perf_counter()
                played = play(site, jobs[first : first + size], policy(), predictor())
                found, took = score(played, site.capacity), time.perf_counter() - began
                slowdowns[name].append(found.slowdown)
                cells.append(f"{found.slowdown:.1f} ({found.longest_wait / 3600:.0f})")
            print("|", " | ".join([*cells, f"{took:.0f}"]), "|", flush=True)
    easy, plus, ours = (geometric_mean(slowdowns[name]) for name in COMPARED)
    print(f"geometric means: {easy:.1f}, {plus:.1f}, {ours:.1f}")
    print(f"{easy / ours:.2f} times lower than EASY, and {plus / ours:.2f} times than EASY++")


if __name__ == "__main__":
    main()
