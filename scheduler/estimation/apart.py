"""Fits a model in a process of its own, which yields to the lab's tasks and frees its memory."""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence

from scheduler.estimation.fitting import fit
from scheduler.estimation.model import Model
from scheduler.estimation.runs import Run

LONGEST_SECONDS = 300


def fit_apart(runs: Sequence[Run], earlier: Model | None) -> Model:
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((runs, earlier)),
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        timeout=LONGEST_SECONDS,
        check=True,
    )
    model: Model = pickle.loads(done.stdout)
    return model


if __name__ == "__main__":
    os.nice(10)
    pickle.dump(fit(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
