"""A private OpenSSH server on loopback, which lets the current user in with a key."""

import getpass
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from tests.live import free_port, kill, until

SSHD = shutil.which("sshd", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/usr/local/sbin")


def make_key(path: Path, passphrase: str = "") -> str:
    """Gives the public key line."""
    path.unlink(missing_ok=True)
    argv = ["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-C", "test", "-f", str(path)]
    subprocess.run(argv, check=True)
    return Path(f"{path}.pub").read_text().strip()


class Sshd:
    def __init__(self, folder: Path, *config: str) -> None:
        """`config`: lines of sshd_config, which win over the usual ones."""
        self.folder, self.config, self.port = folder, config, free_port()
        self.log, self.authorized_keys = folder / "sshd.log", folder / "authorized_keys"
        self.process: subprocess.Popen[bytes] | None = None
        (folder / "home").mkdir(parents=True, exist_ok=True)
        self.log.touch()
        self.change_host_key()
        self.authorized_keys.write_text(make_key(folder / "client_key") + "\n")
        self.settings: dict[str, Any] = {
            "host": "127.0.0.1",
            "port": self.port,
            "user": getpass.getuser(),
            "key_file": str(folder / "client_key"),
        }

    def change_host_key(self) -> None:
        self.host_key = make_key(self.folder / "host_key")

    def start(self) -> None:
        assert SSHD, "sshd is not installed"
        if self.process:
            return
        root = os.getuid() == 0
        if root:
            with suppress(OSError):
                os.makedirs("/run/sshd", exist_ok=True)
        lines = [
            *self.config,
            f"ListenAddress 127.0.0.1:{self.port}",
            f'HostKey "{self.folder}/host_key"',
            f'AuthorizedKeysFile "{self.authorized_keys}"',
            "PidFile none",
            "AuthenticationMethods publickey",
            "StrictModes no",
            f"UsePAM {'yes' if root else 'no'}",  # without PAM, a locked root is refused
            "PermitOpen 127.0.0.1:*",
            f'SetEnv "HOME={self.folder}/home"',  # no slow shell start-up files
        ]
        file = self.folder / "sshd_config"
        file.write_text("\n".join(lines) + "\n")
        argv = [SSHD, "-f", str(file)]
        lenient = [*argv, "-o", "PerSourcePenalties=no"]  # from 9.8, failed logins earn a ban
        if subprocess.run([*lenient, "-t"], capture_output=True).returncode == 0:
            argv = lenient
        argv += ["-D", "-E", str(self.log)]
        before = self.count("Server listening")
        self.process = process = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        until(lambda: self.count("Server listening") > before or process.poll() is not None)
        assert process.poll() is None, self.log.read_text()

    def stop(self) -> None:
        """Cuts open connections too, but leaves the commands that they started."""
        if not self.process:
            return
        if self.process.poll() is None:
            listener = psutil.Process(self.process.pid)
            listener.suspend()  # so that it accepts no more
            servers = [listener]
            for child in listener.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    if child.name().startswith("sshd"):
                        servers.append(child)
            kill(servers)
        self.process.wait()
        self.process = None

    def count(self, words: str) -> int:
        return self.log.read_text().count(words)

    def logins(self) -> int:
        return self.count("Accepted ")
