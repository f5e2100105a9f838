"""The estimator's error on real runs: `python -m benchmarks.backtest FOLDER [--seeds 1 2 3]`.

Each CSV file in the folder is shuffled with each seed, and each run is predicted from those
before it. Set OMP_NUM_THREADS=1, or the CPU time counts threads that only wait.
"""

import argparse
import random
import time
from pathlib import Path

from scheduler.estimation.backtest import backtest, score
from scheduler.estimation.tables import read_runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    arguments = parser.parse_args()
    print("| table | runs | seed | median error | in the 80% range | CPU seconds |")
    print("| --- | --- | --- | --- | --- | --- |")
    for path in sorted(arguments.folder.glob("*.csv")):
        for seed in arguments.seeds:
            rows = [
                (run.package, run.as_run()) for run in read_runs(path.read_bytes(), "", "").runs
            ]
            random.Random(seed).shuffle(rows)
            started = time.process_time()
            overall = score(rows, backtest(rows)).overall
            print(
                f"| {path.stem} | {len(rows)} | {seed} | {overall.error:.2%} "
                f"| {overall.coverage:.1%} | {time.process_time() - started:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
