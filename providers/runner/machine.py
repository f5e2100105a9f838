"""What this machine has."""

from __future__ import annotations

import glob
import os
import platform
import socket
from pathlib import Path
from typing import Any

from . import linux, processes, sandbox


def describe(load: bool) -> dict[str, Any]:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    system = platform.system().lower()
    return {
        "name": socket.gethostname().partition(".")[0],
        "cores": usable or 1,
        "memory_mb": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20,
        "gpus": len(glob.glob("/dev/nvidia[0-9]*")),
        "software": ["macos" if system == "darwin" else system],
        "sockets": _sockets(),
        "used_cores": processes.others_cores() if load and linux.PRESENT else 0,
        "protections": sandbox.protections(),
    }


def _sockets() -> int:
    names = glob.glob("/sys/devices/system/cpu/cpu[0-9]*/topology/physical_package_id")
    return len({Path(name).read_text() for name in names}) or 1
