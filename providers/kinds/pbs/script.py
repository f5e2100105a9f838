"""A request as a job script."""

import zlib
from itertools import groupby

from providers.batch.clock import as_clock
from providers.batch.dialect import Request
from providers.interface import ProviderError

PRIORITIES = {-1: -500, 1: 500, 2: 1000}  # any account may ask for -1024 to 1023


def job_script(request: Request, start: str, log: str, torque: bool) -> str:
    options = _torque_nodes(request) if torque else _pro_chunks(request)
    if request.wall_time:
        options.append(f"-l walltime={as_clock(request.wall_time)}")
    if request.queue:
        options.append(f"-q {request.queue}")
    if request.account:
        options.append(f"-A {request.account}")
    if request.priority in PRIORITIES:
        options.append(f"-p {PRIORITIES[request.priority]}")
    options += filter(str.strip, request.directives)
    # Last, so that no directive of the admin's undoes them.
    options += [f"-N {request.name}", "-S /bin/bash", "-r n", "-m n", "-j oe", "-o /dev/null"]
    # PBS would keep the output on the node until the end, and then copy it, often with scp.
    command = f"exec /bin/bash {start} >>{log} 2>&1"
    return "\n".join(["#!/bin/bash", *(f"#PBS {option}" for option in options), command, ""])


def _pro_chunks(request: Request) -> list[str]:
    # A job is told one number of threads, so uneven cores can only be read back as ranks.
    as_ranks = request.ranks or len(set(request.cores)) > 1
    chunks = []
    for number, cores, host in _groups(request):
        ranks, threads = (cores, 1) if as_ranks else (1, cores)
        chunk = f"{number}:ncpus={cores}:mpiprocs={ranks}:ompthreads={threads}"
        chunk += f":mem={request.memory_mb}mb" if request.memory_mb else ""
        chunk += f":ngpus={request.gpus}" if request.gpus else ""
        chunk += f":host={host}" if host else ""
        chunks.append(chunk)
    options = [f"-l select={'+'.join(chunks)}"]
    place = ["scatter"] if len(request.cores) > 1 else []
    if request.exclusive:
        place.append("exclhost")  # `excl` would leave the host's other vnodes to others
    if place:
        options.append(f"-l place={':'.join(place)}")
    return options


def _torque_nodes(request: Request) -> list[str]:
    gpus = f":gpus={request.gpus}" if request.gpus else ""
    nodes = (f"{host or number}:ppn={cores}{gpus}" for number, cores, host in _groups(request))
    options = [f"-l nodes={'+'.join(nodes)}"]
    if request.memory_mb:
        options.append(f"-l mem={request.memory_mb * len(request.cores)}mb")  # for the whole job
    if request.exclusive:
        options.append("-n")
    return options


def _groups(request: Request) -> list[tuple[int, int, str]]:
    """Runs of like nodes: how many, the cores on each, and the host if one is named."""
    nodes = zip(request.cores, _hosts(request), strict=True)
    return [(len(list(alike)), cores, host) for (cores, host), alike in groupby(nodes)]


def _hosts(request: Request) -> list[str]:
    """PBS cannot be told "any but these", so a job that avoids some nodes names its own."""
    needed, use = len(request.cores), request.pins or request.use
    if not request.avoid:
        return [""] * needed
    if len(use) < needed:
        raise ProviderError(
            f"the job needs {needed} nodes and may use only {len(use)}: allow it more nodes",
            permanent=True,
        )
    # By the job's name, so that jobs spread over the nodes and do not all wait for the first.
    first = zlib.crc32(request.name.encode()) if len(use) > needed else 0
    return [use[(first + step) % len(use)] for step in range(needed)]
