"""A stand-in for PBS Pro and Torque: two nodes of four cores and one queue. Its jobs really run.
Files in its folder bring on faults: `down` (no server), `full` (a submit limit), `no-history`."""

import contextlib
import fcntl
import getpass
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

NODES, CORES, QUEUE, KILL_DELAY = ("node1", "node2"), 4, "workq", 2
ITSELF = [sys.executable, "-IS", os.path.abspath(__file__)]


def install(folder, flavour):
    folder = Path(folder).absolute()
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    (folder / "jobs.json").write_text("{}")
    for name in ("qsub", "qstat", "qdel", "pbsnodes"):
        command = shlex.join([*ITSELF, str(folder), flavour, name])
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    (folder / "env").write_text(f'export PATH={shlex.quote(str(folder / "bin"))}:"$PATH"\n')


@contextlib.contextmanager
def table():
    with open(FOLDER / "jobs.json", "r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield (jobs := json.load(file))
        Path(file.name).write_text(json.dumps(jobs))


def show(heading, attributes, indent=4):
    lines = [f"{' ' * indent}{name} = {value}" for name, value in attributes.items()]
    wrapped = ["\n\t".join(re.findall(".{1,78}", line)) for line in lines]
    print(heading, *(wrapped if COMMAND == "qstat" else lines), "", sep="\n")


def taken(jobs, node):
    return [id for id, job in jobs.items() for _ in range(job.get("holds", {}).get(node, 0))]


def qsub(path):
    script = Path(path).read_text()
    options = dict(re.findall(r"^#PBS (-l \w+|-\w)[ =]?(.*)", script, re.MULTILINE))
    refusal = "qsub: submit error ({})" if TORQUE else "qsub: {}"
    if (FOLDER / "full").exists():
        return refusal.format("Maximum number of jobs already in queue")
    if options.get("-q", QUEUE) != QUEUE:
        return refusal.format("Unknown queue")
    chunks, spec = [], options.get("-l nodes" if TORQUE else "-l select", "1")
    for first, *rest in (group.split(":") for group in spec.split("+")):
        asked = dict(each.split("=") for each in rest)
        cores = int(asked.get("ppn" if TORQUE else "ncpus", 1))
        host = asked.get("host") if first.isdigit() else first
        chunk = [host, cores, cores if TORQUE else int(asked.get("mpiprocs", 1))]
        chunks += [chunk] * (int(first) if first.isdigit() else 1)
    never = len(chunks) > 2 or any(c[1] > CORES or c[0] not in (None, *NODES) for c in chunks)
    if never and TORQUE:
        return refusal.format("Job exceeds queue resource limits")
    shown = {"Job_Name": options.get("-N", Path(path).name), "job_state": "Q", "queue": QUEUE}
    shown |= {"Job_Owner": f"{getpass.getuser()}@head", "ctime": time.time()}
    shown["Resource_List.walltime"] = options.get("-l walltime", "01:00:00")
    key, size = ("nodes", spec) if TORQUE else ("ncpus", sum(chunk[1] for chunk in chunks))
    shown[f"Resource_List.{key}"] = size
    if never:
        shown["comment"] = "Can Never Run: Insufficient amount of resource: ncpus"
    whole = "-n" in options or "excl" in options.get("-l place", "")
    with table() as jobs:
        id = f"{len(jobs) + 1}.head.cluster.example.org"
        jobs[id] = {"shown": shown, "chunks": chunks, "whole": whole}
    (FOLDER / f"{id}.sh").write_text(script)
    if not never:
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        argv = [*ITSELF, FOLDER, FLAVOUR, "mom", id]
        subprocess.Popen(argv, cwd=FOLDER, start_new_session=True, **quiet)
    return print(id)


def qstat(*args):
    ids, history = [a for a in args if a[0] != "-"], not (FOLDER / "no-history").exists()
    if "-B" in args:
        return show("Server: head", {"server_state": "Active", "default_queue": QUEUE})
    if "-Q" in args:
        return show(f"Queue: {QUEUE}", {"resources_max.walltime": "48:00:00", "enabled": True})
    if "-x" in args and not history:
        return "qstat: PBS is not configured to maintain job history"
    with table() as jobs:
        hidden = "" if history and (TORQUE or "-x" in args) else "FC"
        listed = {id: j["shown"] for id, j in jobs.items() if j["shown"]["job_state"] not in hidden}
    for id in filter(listed.get, ids or listed):
        dates = {k: time.ctime(v) for k, v in listed[id].items() if isinstance(v, float)}
        show(f"Job Id: {id}", listed[id] | dates)
    return "\n".join(UNKNOWN + id for id in ids if id not in listed) or None


def qdel(*ids):
    with table() as jobs:
        for job in filter(None, map(jobs.get, ids)):
            job["deleted"] = True
            if job["shown"]["job_state"] == "Q":
                finish(job, None)
    return "\n".join(UNKNOWN + id for id in ids if id not in jobs) or None


def pbsnodes(*_):
    with table() as jobs:
        for node in NODES:
            ids = taken(jobs, node)
            full = "job-exclusive" if TORQUE else "job-busy"
            shown = {"state": "free" if len(ids) < CORES else full}
            if TORQUE:
                shown |= {"np": CORES, "status": "opsys=linux,physmem=8388608kb"}
                shown |= {"jobs": ",".join(f"{n}/{id}" for n, id in enumerate(ids))} if ids else {}
            else:
                has = {"arch": "linux", "host": node, "mem": "8388608kb", "ncpus": CORES}
                shown |= {f"resources_available.{name}": value for name, value in has.items()}
                shown["resources_assigned.ncpus"] = len(ids)
            show(node, shown, indent=5)


def finish(job, status):
    job["holds"], (state, end) = {}, ("C", "comp_time") if TORQUE else ("F", "obittime")
    (shown := job["shown"]).update({"job_state": state, end: time.time()})
    if status is not None:
        shown["exit_status" if TORQUE else "Exit_status"] = status
    if not TORQUE:
        shown["substate"] = 91 if job.get("deleted") else 93 if status else 92


def place(jobs, job):
    """Start a job if each of its chunks finds a node of its own."""
    for order in (NODES, NODES[::-1]):
        pairs = list(zip(order, job["chunks"], strict=False))
        holds = {node: CORES if job["whole"] else chunk[1] for node, chunk in pairs}
        if all(c[0] in (None, n) and len(taken(jobs, n)) + holds[n] <= CORES for n, c in pairs):
            hosts = [f"{n}/0-{c[1] - 1}" if TORQUE else f"{n}/0*{c[1]}" for n, c in pairs]
            job["holds"], start = holds, "start_time" if TORQUE else "stime"
            job["shown"] |= {"job_state": "R", "exec_host": "+".join(hosts), start: time.time()}
            return "".join(f"{n}{'' if TORQUE else '.example.org'}\n" * c[2] for n, c in pairs)
    return None


def signal_session(leader, number):
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            if os.getsid(pid) == leader:
                os.kill(pid, number)


def mom(id):
    hosts, late = None, False
    while not hosts:
        time.sleep(0.05)
        with table() as jobs:
            if (job := jobs[id]).get("deleted"):
                return
            hosts = place(jobs, job)
    (FOLDER / f"{id}.nodes").write_text(hosts)
    env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": Path.home(), "USER": getpass.getuser()}
    env |= {"PBS_JOBID": id, "PBS_JOBNAME": job["shown"]["Job_Name"], "PBS_QUEUE": QUEUE}
    env |= {"PBS_ENVIRONMENT": "PBS_BATCH", "PBS_NODEFILE": FOLDER / f"{id}.nodes"}
    env |= {} if TORQUE else {"NCPUS": str(job["chunks"][0][1] // job["chunks"][0][2])}
    hours, minutes, seconds = map(int, job["shown"]["Resource_List.walltime"].split(":"))
    end = time.monotonic() + hours * 3600 + minutes * 60 + seconds
    child = subprocess.Popen(["/bin/bash", f"{id}.sh"], env=env, start_new_session=True)
    with contextlib.suppress(FileNotFoundError, subprocess.TimeoutExpired):  # or its folder is gone
        while child.poll() is None and not job.get("deleted") and not late:
            time.sleep(0.05)
            late = time.monotonic() > end
            with table() as jobs:
                job = jobs[id]
        signal_session(child.pid, signal.SIGTERM)
        child.wait(KILL_DELAY)
    signal_session(child.pid, signal.SIGKILL)
    status = code if (code := child.wait()) >= 0 else 256 - code
    with table() as jobs:
        finish(jobs[id], (-11 if TORQUE else -29) if late else status)


if __name__ == "__main__":
    # A command returns its complaint, if it has one.
    FOLDER, FLAVOUR, COMMAND, *ARGS = Path(sys.argv[1]), *sys.argv[2:]
    TORQUE = FLAVOUR == "torque"
    UNKNOWN = f"{COMMAND}: Unknown Job Id {'Error ' * TORQUE}"
    if ARGS == ["--version"]:
        sys.exit(print("Version: 6.1.3", file=sys.stderr) if TORQUE else print("pbs_version = 23"))
    if (FOLDER / "down").exists() and COMMAND != "mom":
        sys.exit(f"{COMMAND}: cannot connect to server head (errno=111)")
    sys.exit(globals()[COMMAND](*ARGS))
