"""The key that jobferry logs in with."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from providers.interface import ProviderError
from providers.transports.ssh.lock import locked
from providers.transports.ssh.programs import run

OWN_KEY = "id_ed25519"


@dataclass(frozen=True)
class Identity:
    public: str  # "" for a locked key with no .pub file beside it
    locked: bool  # it has a passphrase, and no agent holds it


def identity(key_file: str, folder: Path) -> Identity:
    """Judge a key here, so that a bad one costs no refused login."""
    path = key_file or str(_own_key(folder))
    read = run(["ssh-keygen", "-y", "-P", "", "-f", path], folder)
    if read.returncode == 0:
        return Identity(read.stdout.strip(), locked=False)
    said = read.stderr.replace(path, "")
    if "No such file" in said:
        problem = "is missing on the server: put it there, or correct key_file"
    elif "bad permissions" in said:
        problem = "is open to others: run chmod 600 on it"
    elif "Permission denied" in said:
        problem = "cannot be read: give it to the account that runs jobferry"
    elif "passphrase" in said:
        public = ""
        with suppress(OSError, ValueError):
            public = Path(f"{path}.pub").read_text().strip()
        return Identity(public, locked=not _in_agent(path, folder))
    else:
        problem = "is not a private key that OpenSSH reads: correct key_file"
    raise ProviderError(f"the key file {path} {problem}", permanent=True)


def _in_agent(path: str, folder: Path) -> bool:
    described = run(["ssh-keygen", "-l", "-f", path], folder).stdout.split()
    return len(described) > 1 and described[1] in run(["ssh-add", "-l"], folder).stdout.split()


def _own_key(folder: Path) -> Path:
    key = folder / OWN_KEY
    with locked(folder):
        if not key.exists():
            with tempfile.TemporaryDirectory(dir=folder) as draft:
                argv = ["ssh-keygen", "-t", "ed25519", "-N", "", "-C", "jobferry", "-f", OWN_KEY]
                if (made := run(argv, Path(draft))).returncode:
                    raise ProviderError(f"no key could be made ({made.stderr.strip()})")
                Path(draft, OWN_KEY).rename(key)
    return key
