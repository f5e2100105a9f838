"""The time of the server's whole plan pass, with a long queue: `python -m benchmarks.planning`.

It uses the database of DATABASE_URL, or SQLite in a scratch folder. No task is really started.
"""

import argparse
import os
import random
import tempfile
import time
from statistics import median

import django

PEOPLE, KINDS = 50, 20  # of task, for each person


def set_up(tasks: int, nodes: int) -> None:
    from django.core.management import call_command
    from django.utils import timezone

    from scheduler.actions import catalog
    from scheduler.actions.submit import Submission
    from scheduler.models import Sample, User

    call_command("migrate", verbosity=0)
    draw = random.Random(0)
    machines = [
        {"name": f"n{n}", "cores": draw.choice([8, 16, 32]), "memory_mb": 64_000}
        for n in range(nodes)
    ]
    package = {"name": "p", "params": {"size": {"type": "integer"}}, "command": ["/bin/true"]}
    catalog.apply(
        {
            "resources": [{"name": "hall", "nodes": machines}],
            "packages": [package],
            "installations": [{"package": "p", "resource": "hall"}],
            "pack_limits": [{"package": "p", "max_cores": 64, "max_nodes": 4}],
        }
    )
    for _ in range(300):
        size, cores = draw.randint(1, 1000), 2 ** draw.randint(0, 6)
        seconds = (60 + 100 * size / cores) * draw.lognormvariate(0, 0.2)
        run = {"params": {"size": size}, "features": {}, "cores": cores, "seconds": seconds}
        Sample.objects.create(
            package="p",
            resource="hall",
            peak_memory_mb=0,
            cut_short=False,
            at=timezone.now(),
            **run,
        )
    run_pass("fit")
    for person in range(PEOPLE):
        submission = Submission(User.objects.create(username=f"u{person}", is_superuser=True))
        for _ in range(KINDS):
            task = {
                "package": "p",
                "params": {"size": draw.randint(1, 1000)},
                "cores": draw.choice([1, 2, 4, 8, 16, 48, None]),
                "memory_mb": draw.choice([None, 2000, 30_000]),
                "wall_time": draw.choice([None, 3600 * draw.randint(1, 48)]),
            }
            submission.add_all([task] * (tasks // (PEOPLE * KINDS)))
        submission.store()


def run_pass(name: str) -> float:
    from scheduler.cycle import passes
    from scheduler.cycle.lease import Lease
    from scheduler.models import Pass

    lease = Lease.take(Pass.objects.get_or_create(name=name)[0], "benchmark")
    assert lease
    began = time.perf_counter()
    passes.run_pass(lease.name, lease.fence, lease.errors)
    return time.perf_counter() - began


def measure() -> None:
    from scheduler.models import Attempt, Lane

    times, handed = [], -1
    while handed < (handed := Attempt.objects.count()):
        times.append(run_pass("plan"))
    print(f"{Lane.objects.count():,} lanes; {handed:,} tasks fill the nodes in {len(times)} passes")
    print(f"a pass: median {median(times):.2f} s, longest {max(times):.2f} s")
    print(f"with the nodes full: {median(run_pass('plan') for _ in range(5)):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100_000)
    parser.add_argument("--nodes", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(JOBFERRY_DATA=folder, DJANGO_SETTINGS_MODULE="scheduler.config.settings")
        django.setup()
        set_up(options.tasks, options.nodes)
        measure()


if __name__ == "__main__":
    main()
