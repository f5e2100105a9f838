"""Which key each host must show: the one given, one from a file, or the first one seen."""

import base64
import hashlib
from dataclasses import dataclass
from pathlib import Path

from providers.interface import ProviderError
from providers.transports.ssh.programs import run
from providers.transports.ssh.settings import Hop, digest


@dataclass(frozen=True)
class HostKeys:
    known_hosts_file: str
    folder: Path

    def options(self, hop: Hop) -> dict[str, str]:
        file = self._file(hop)
        if hop.host_key:
            (self.folder / file).write_text(_line(hop))
        elif self.known_hosts_file:
            try:
                Path(file).open().close()
            except OSError:
                words = f"the file {file} cannot be read on the server: correct known_hosts_file"
                raise ProviderError(words, permanent=True) from None
        # OpenSSH 7.4 has no accept-new, and "no" lets a changed key in: so only on first sight.
        pin = self.folder / _pin(hop)
        first_sight = file == pin.name and not (pin.exists() and pin.stat().st_size)
        return {
            "UserKnownHostsFile": f'"{file}"',
            "StrictHostKeyChecking": "no" if first_sight else "yes",
        }

    def confirm(self, hop: Hop) -> None:
        """A given key that has proved right stays pinned when the setting is taken away."""
        if hop.host_key:
            (self.folder / _pin(hop)).write_text(_line(hop))

    def fingerprint(self, hop: Hop) -> str:
        key = hop.host_key.partition(" ")[2] or self._listed(hop)
        if not key:
            return ""
        hashed = hashlib.sha256(base64.b64decode(key)).digest()
        return "SHA256:" + base64.b64encode(hashed).decode().rstrip("=")

    def _listed(self, hop: Hop) -> str:
        found = run(["ssh-keygen", "-F", hop.address, "-f", self._file(hop)], self.folder)
        lines = [line.split() for line in found.stdout.splitlines() if line[:1] not in "#@"]
        return lines[0][2] if lines else ""

    def _file(self, hop: Hop) -> str:
        if hop.host_key:
            return f"given-{digest(hop.address, hop.host_key)}"
        return self.known_hosts_file or _pin(hop)


def _pin(hop: Hop) -> str:
    return f"pinned-{digest(hop.address)}"


def _line(hop: Hop) -> str:
    return f"{hop.address} {hop.host_key}\n"
