"""The places that tests run on: real servers on loopback, and a stand-in for PBS."""

import os
import random
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from tests.live import kill, processes_in
from tests.testbeds import pbs
from tests.testbeds.sshd import SSHD, Sshd

# By name: the provider, a program that it needs, and whether it is reached over SSH.
PLACES = {
    "local": ("direct", "sh", False),
    "ssh": ("direct", "sh", True),
    "slurm": ("slurm", "slurmctld", True),
    "pbs-pro": ("pbs", "sh", False),
    "pbs-torque": ("pbs", "sh", False),
    "gridengine": ("gridengine", "sh", False),
    "htcondor": ("htcondor", "sh", True),
}
# The last two install themselves, which takes minutes: `make test-clusters` asks for them.
CHOSEN = os.environ.get("TEST_PLACES", "local ssh slurm pbs-pro pbs-torque").split()
CLUSTERS = [name for name in CHOSEN if PLACES[name][0] != "direct"]
_AS_ROOT = [] if os.getuid() == 0 else ["sudo", "-n", "--preserve-env=PORT,SLURMD_TIMEOUT"]


class Missing(Exception):
    """This machine cannot have the place."""


class Place:
    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder, self.provider = name, folder, PLACES[name][0]
        self.sshd = Sshd(folder / "sshd") if PLACES[name][2] else None
        self.setup = [] if self.provider == "direct" else [f". {folder}/bed/env"]
        self.port = _free_ports()

    def bed(self, verb: str, *arguments: str) -> None:
        script = Path(__file__).with_name(f"{self.provider}.sh")
        env = os.environ | {"PORT": str(self.port), "SLURMD_TIMEOUT": "6"}
        subprocess.run(
            [*_AS_ROOT, script, verb, self.folder / "bed", *arguments], env=env, check=True
        )

    def shell(self, code: str, root: bool = False) -> str:
        """Run the batch system's commands, as a person on its login node would."""
        argv = [*(_AS_ROOT if root else []), "bash", "-ec", "\n".join([*self.setup, code])]
        return subprocess.check_output(argv, cwd="/tmp", text=True).strip()

    def resource(self, workdir: Path, name: str = "far", **settings: Any) -> dict[str, Any]:
        """Its catalog entry."""
        entry = {"name": name, "provider": self.provider, "workdir": str(workdir)}
        ssh = {"ssh": self.sshd.settings} if self.sshd else {}
        return entry | ssh | {"settings": {"setup": self.setup, **settings}}

    def clear(self) -> None:
        """End all jobs."""
        commands = {
            "slurm": "squeue -ho %A | xargs -r scancel",
            "gridengine": "qdel -u '*' >/dev/null 2>&1",
            "htcondor": "condor_rm -all >/dev/null 2>&1",
        }
        self.shell(f"{commands.get(self.provider, 'true')} || true")


def _free_ports() -> int:
    """The first of a hundred, below those that the kernel hands out."""
    while True:
        first = random.SystemRandom().randrange(200, 320) * 100
        try:
            for port in range(first, first + 100):
                socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return first


@contextmanager
def started(name: str) -> Iterator[Place]:
    provider, program, over_ssh = PLACES[name]
    real_cluster = provider not in ("direct", "pbs")
    if not shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin") or (over_ssh and not SSHD):
        raise Missing(f"the servers for {name} are not installed")
    if real_cluster and _AS_ROOT and not os.environ.get("CI"):
        raise Missing(f"{name} needs root")
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="bed", dir="/tmp"))  # short, for its sockets
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        stack.callback(
            lambda: kill(processes_in(folder)) if not _AS_ROOT or not real_cluster else None
        )
        place = Place(name, folder)
        if real_cluster:
            stack.callback(place.bed, "stop")
            place.bed("start")
        elif provider == "pbs":
            pbs.install(folder / "bed", name.removeprefix("pbs-"))
        if place.sshd:
            stack.callback(place.sshd.stop)
            place.sshd.start()
        yield place
