"""What this machine has."""

from __future__ import annotations

import glob
import os
import platform
import socket
from typing import Any

from . import sandbox


def describe() -> dict[str, Any]:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    system = platform.system().lower()
    return {
        "name": socket.gethostname().partition(".")[0],
        "cores": usable or 1,
        "memory_mb": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20,
        "gpus": len(glob.glob("/dev/nvidia[0-9]*")),
        "software": ["macos" if system == "darwin" else system],
        "protections": sandbox.protections(),
    }
