"""Finding, measuring and ending the processes of a task."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress

from . import linux

MARK = "JOBFERRY_ATTEMPT"
_PAGE_KB = os.sysconf("SC_PAGE_SIZE") // 1024


def _read(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read() or b""
    except OSError:
        return b""


def _pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


class Tree:
    """The descendants of this process; without /proc, also the process groups that it started."""

    def __init__(self, spare: Iterable[int] = ()) -> None:
        """The children in `spare` are left out, with their own descendants."""
        self.spare = set(spare)
        self.groups: set[int] = set()
        self._strangers: set[int] = set()

    def members(self, fresh: bool = False) -> dict[int, int]:
        """Resident kilobytes by process id. Unless `fresh`, known strangers are not read again."""
        table = self._table(fresh) if linux.PRESENT else _ps_table()
        children: dict[int, list[int]] = {}
        for pid, (parent, _, _) in table.items():
            children.setdefault(parent, []).append(pid)
        pending = [pid for pid, (_, group, _) in table.items() if group in self.groups]
        if linux.PRESENT:
            pending += (pid for pid in children.pop(os.getpid(), []) if pid not in self.spare)
        found = {}
        while pending:
            pid = pending.pop()
            found[pid] = table[pid][2]
            pending += children.pop(pid, [])
        # A process whose parent left while we read may still be ours.
        self._strangers |= {
            pid
            for pid, (parent, _, _) in table.items()
            if pid not in found and (parent == 0 or parent in self._strangers or parent in table)
        }
        return found

    def _table(self, fresh: bool) -> dict[int, tuple[int, int, int]]:
        pids = _pids()
        self._strangers = set() if fresh else self._strangers & pids
        table = {}
        for pid in pids - self._strangers:
            fields = _read(pid, "stat").rpartition(b")")[2].split()
            if fields:
                table[pid] = (int(fields[1]), int(fields[2]), int(fields[21]) * _PAGE_KB)
        return table


def _ps_table() -> dict[int, tuple[int, int, int]]:
    command = ["/bin/ps", "-A", "-o", "pid=,ppid=,pgid=,rss="]
    rows = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    numbers = ([int(word) for word in row.split()] for row in rows)
    return {pid: (parent, group, size) for pid, parent, group, size in numbers}


def proportional_kb(members: dict[int, int], in_files_kb: int) -> int:
    """Memory with shared pages counted once. It is slow to read, so it only confirms an excess."""
    if not os.path.exists("/proc/self/smaps_rollup"):
        return sum(members.values()) + in_files_kb
    summaries = [_read(pid, "smaps_rollup") for pid in members]

    def total(name: bytes) -> int:
        return sum(int(word) for text in summaries for word in text.partition(name)[2].split()[:1])

    return total(b"\nPss:") + max(in_files_kb - total(b"\nPss_Shmem:"), 0)


def kernel_oom_kills() -> int:
    """How many processes the kernel has killed for memory, on the whole machine."""
    return _oom_kills("/proc/vmstat")


def job_oom_kills() -> int:
    """How many processes the kernel has killed at the memory limit of the job that we are in."""
    for line in _read(os.getpid(), "cgroup").decode().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers in ("", "memory") and ("job" in path or "condor" in path):
            name = "memory.oom_control" if controllers else "memory.events"
            if kills := _oom_kills(f"/sys/fs/cgroup/{controllers}{path}/{name}"):
                return kills
    return 0


def _oom_kills(path: str) -> int:
    try:
        with open(path, "rb") as file:
            return int(file.read().partition(b"\noom_kill ")[2].split()[0])
    except (OSError, IndexError):
        return 0


def others_cores(seconds: float = 0.25, least_age: float = 30) -> int:
    """The cores that lasting programs use now, apart from tasks."""
    hertz, mark = os.sysconf("SC_CLK_TCK"), f"{MARK}=".encode()
    born_by = (time.clock_gettime(time.CLOCK_BOOTTIME) - least_age) * hertz

    def ticks() -> dict[int, int]:
        rows = ((pid, _read(pid, "stat").rpartition(b")")[2].split()) for pid in _pids())
        return {pid: int(f[11]) + int(f[12]) for pid, f in rows if f and int(f[19]) < born_by}

    before, began = ticks(), time.monotonic()
    time.sleep(seconds)
    used = {pid: now - before.get(pid, now) for pid, now in ticks().items()}
    others = sum(n for pid, n in used.items() if n and mark not in _read(pid, "environ"))
    return int(others / hertz / (time.monotonic() - began) + 0.3)


def send(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def kill_orphans(name: str, keepers: Iterable[int]) -> bool:
    """Kill what an attempt left behind when its keeper died. True if there was nothing.

    The runner inherits those of its own keepers. Those of an earlier runner's it knows by MARK.
    """
    if not linux.PRESENT:
        return True
    mark = f"{MARK}={name}".encode()
    orphans = [pid for pid in _pids() if mark in _read(pid, "environ").split(b"\0")]
    orphans += Tree(keepers).members()
    send(orphans, signal.SIGKILL)
    return not orphans
