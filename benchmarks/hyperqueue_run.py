"""One timed HyperQueue run. It listens on every interface, so start it where only loopback is."""

import os
import socket
import sys
import time
from pathlib import Path

from hyperqueue import Job, LocalCluster
from hyperqueue.cluster import WorkerConfig

from benchmarks import WARM_UP


def echo_job(count: int, folder: Path) -> Job:
    folder.mkdir()
    job = Job(default_workdir=folder)
    for number in range(count):
        out, err = (str(folder / f"{number}.{name}") for name in ("out", "err"))
        job.program(["/bin/echo", "answer", str(number)], stdout=out, stderr=err)
    return job


def seconds(count: int, slots: int, folder: Path) -> float:
    with LocalCluster(str(folder / "server"), WorkerConfig(cores=slots)) as cluster:
        client = cluster.client()
        client.wait_for_jobs([client.submit(echo_job(WARM_UP, folder / "warm"))])
        job = echo_job(count, folder / "timed")
        began = time.time()
        client.wait_for_jobs([client.submit(job)])
    outputs = list((folder / "timed").glob("*.out"))
    assert len(outputs) == count and all(
        path.read_text() == f"answer {path.stem}\n" for path in outputs
    )
    # Its client polls slowly, so stop the clock at the last output instead.
    return max(os.stat(path).st_mtime for path in outputs) - began


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
    print(seconds(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])))
