"""The web server: granian, serving the application that this process has loaded."""

import errno
import socket
import time

from django.core.management import CommandError
from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels

PROCESSES, THREADS = 2, 8
START_SECONDS = 30


def free_address(host: str, port: int) -> str:
    """Granian would share a port with another server in silence, so check it first."""
    give_up = time.monotonic() + 2  # a server that was just killed may still be closing it
    while True:
        try:
            family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            with socket.create_server(address, family=family):
                return str(address[0])
        except (OSError, OverflowError) as error:
            if getattr(error, "errno", 0) != errno.EADDRINUSE or time.monotonic() > give_up:
                raise CommandError(
                    f"Cannot listen on {host}:{port} ({error}). Choose another --port or --host."
                ) from None
            time.sleep(0.1)


def wait_until_listening(address: str, port: int) -> None:
    give_up = time.monotonic() + START_SECONDS
    while time.monotonic() < give_up:
        try:
            socket.create_connection((address, port), timeout=1).close()
            return
        except OSError:
            time.sleep(0.02)
    raise CommandError("The web server did not start.")


def serve(address: str, port: int) -> None:
    Granian(
        "scheduler.config.wsgi:application",
        address=address,
        port=port,
        interface=Interfaces.WSGI,
        http=HTTPModes.http1,
        websockets=False,
        workers=PROCESSES,
        blocking_threads=THREADS,
        backpressure=1024,
        respawn_failed_workers=True,
        workers_kill_timeout=3,
        log_level=LogLevels.error,
    ).serve()
