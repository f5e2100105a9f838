"""The master connection of one resource, and the channels that share it."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from providers.interface import ProviderError
from providers.transports.ssh.backoff import Backoff
from providers.transports.ssh.diagnosis import connect_command, diagnose, took_more_than_a_key
from providers.transports.ssh.host_keys import HostKeys
from providers.transports.ssh.identity import OWN_KEY, identity
from providers.transports.ssh.lock import locked
from providers.transports.ssh.login import has_terminal, start_master
from providers.transports.ssh.programs import run, start
from providers.transports.ssh.settings import SshSettings, digest

# Without a master, or when it is refused a channel, ssh logs in by itself. This proxy stops that.
CLIENT = ["ssh", "-F", "/dev/null", "-o", "ProxyCommand=false", "-o", "BatchMode=yes"]


class Connection:
    """All state is in `folder`, so any number of these, in any process, are one connection."""

    def __init__(self, settings: SshSettings, folder: Path, key: str, name: str) -> None:
        """`folder` is private and shared by all resources; `key` names this one for life."""
        self.settings, self.name = settings, name
        self._route = settings.route
        self._shared = folder.absolute()
        self._folder = self._shared / digest(key)
        self._socket = f"master-{digest(settings.model_dump())}"
        self._host_keys = HostKeys(settings.known_hosts_file, self._folder)
        self._last_login = self._folder / "last-login.json"
        accounts = [(hop.address, hop.user, hop.key_file) for hop in self._route]
        self._by_hand = self._folder / f"by-hand-{digest(accounts)}"

    def open(self, now: bool = False) -> None:
        """Make sure that the master is up. `now` skips the back-off."""
        with self._in_folder():
            if self.is_open():
                return
            self._close_masters(but=self._socket)
            self._refuse_if_by_hand()  # without waiting for a person who holds the lock
            with locked(self._folder):
                if self.is_open():
                    return
                self._refuse_if_by_hand()
                if not now:
                    self._backoff().check()
                self._log_in(attended=False)

    def log_in(self) -> None:
        """Let the person at the terminal answer the prompts."""
        with self._in_folder(), locked(self._folder):
            if not self.is_open():
                self._close_masters(but=self._socket)
                attended = has_terminal()
                if not attended:
                    self._refuse_if_by_hand()
                self._log_in(attended)

    def channel(self, command: str, **popen_options: Any) -> subprocess.Popen[bytes]:
        """Run a command over the master. If it gets no channel, it exits with 255."""
        argv = [*CLIENT, "-S", self._socket, "-T", "--", self.settings.host, command]
        with self._in_folder():
            return start(argv, self._folder, **popen_options)

    def is_open(self) -> bool:
        return (self._folder / self._socket).exists() and self._tell(self._socket, "check")

    def close(self) -> None:
        with self._in_folder(), locked(self._folder):
            if self.is_open():
                self._last_login.unlink(missing_ok=True)  # this is no drop
            self._close_masters()

    def fingerprint(self) -> str:
        """Of the pinned host key; "" if there is none yet."""
        with self._in_folder():
            return self._host_keys.fingerprint(self.settings)

    def public_key(self) -> str:
        """The line for authorized_keys; "" for a locked key with no .pub file."""
        with self._in_folder():
            return identity(self.settings.key_file, self._shared).public

    def _log_in(self, attended: bool) -> None:
        keys = [identity(hop.key_file, self._shared) for hop in self._route]
        for hop, key in zip(self._route, keys, strict=True):
            if key.locked and not attended:
                raise ProviderError(
                    f"the key file {hop.key_file} has a passphrase: use a key without one, add "
                    f"it to the server's ssh-agent, or run `{connect_command(self.name)}`",
                    permanent=True,
                )
        backoff = self._backoff()
        said = start_master(self._route, self._host_keys, self._socket, attended)
        if not self.is_open():
            public = [key.public or "the public half of key_file" for key in keys]
            error = diagnose(said, self._route, public, self.name)
            backoff.failed(error)
            raise error
        if attended and (took_more_than_a_key(said) or any(key.locked for key in keys)):
            self._by_hand.touch()
        else:
            self._by_hand.unlink(missing_ok=True)
        backoff.succeeded()
        for hop in self._route:
            self._host_keys.confirm(hop)

    def _refuse_if_by_hand(self) -> None:
        if self.settings.second_factor or self._by_hand.exists():
            command = connect_command(self.name)
            words = f"a person must log in to it: run `{command}` in a terminal on the server"
            raise ProviderError(words, permanent=True)

    def _backoff(self) -> Backoff:
        files = [hop.key_file or self._shared / OWN_KEY for hop in self._route]
        versions = []
        for file in [*files, self.settings.known_hosts_file]:
            with suppress(OSError):
                status = os.stat(file)
                versions.append((status.st_ino, status.st_size, status.st_mtime_ns))
        return Backoff(self._last_login, digest(self._socket, versions))

    def _tell(self, socket: str, order: str) -> bool:
        return run([*CLIENT, "-S", socket, "-O", order, "master"], self._folder).returncode == 0

    def _close_masters(self, but: str = "") -> None:
        for socket in self._folder.glob("master-" + "?" * len(digest())):
            if socket.name != but:
                # A master unlinks its socket as it ends, which must not be its successor's.
                give_up = time.monotonic() + (5 if self._tell(socket.name, "exit") else 0)
                while socket.exists() and time.monotonic() < give_up:
                    time.sleep(0.005)
                socket.unlink(missing_ok=True)

    @contextmanager
    def _in_folder(self) -> Iterator[None]:
        try:
            for folder in (self._shared, self._folder):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            yield
        except OSError as error:
            words = f"the server cannot run ssh ({error.strerror}): check its data folder"
            raise ProviderError(words) from error
