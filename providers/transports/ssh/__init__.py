"""The one shared SSH connection of a resource, on the system's OpenSSH."""

from providers.transports.ssh.connection import Connection
from providers.transports.ssh.settings import SshSettings

__all__ = ["Connection", "SshSettings"]
