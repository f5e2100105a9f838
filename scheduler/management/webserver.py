"""The web server: gunicorn, serving the application that this process has loaded."""

import errno
import socket
import time
from typing import Any

from django.core.management import CommandError
from gunicorn.app.base import BaseApplication

from scheduler.config.wsgi import application

PROCESSES, THREADS = 2, 8
START_SECONDS = 30


def free_address(host: str, port: int) -> str:
    """The address to listen on, checked before anything starts."""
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


class WebServer(BaseApplication):
    def __init__(self, address: str, port: int) -> None:
        self.bind = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": self.bind,
            "workers": PROCESSES,
            "threads": THREADS,
            "keepalive": 75,  # longer than clients and proxies keep a connection
            "graceful_timeout": 2,
            "timeout": 120,
            "loglevel": "warning",
            "control_socket_disable": True,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return application
