"""What a broker sleeps on: a named pipe, and with PostgreSQL also NOTIFY."""

import os
import select
from contextlib import suppress
from typing import Any

from django.db import connection

from scheduler.models.passes import CHANNEL, bell_path
from scheduler.models.writing import on_postgresql


class Bell:
    def __init__(self) -> None:
        with suppress(FileExistsError):
            os.mkfifo(bell_path(), 0o600)
        # Held for writing too, so that it never reads as closed.
        self.pipe = os.open(bell_path(), os.O_RDWR | os.O_NONBLOCK)
        self.listener: Any = None

    def wait(self, seconds: float) -> list[str]:
        """Sleep until a ring. Gives the names of the passes that runners asked for."""
        if on_postgresql() and (self.listener is None or self.listener.closed):
            self.listener = connection.get_new_connection(connection.get_connection_params())
            self.listener.autocommit = True
            self.listener.execute(f"LISTEN {CHANNEL}")
            seconds = 0  # a ring may have come before we listened
        ready = select.select([self.pipe, *filter(None, [self.listener])], [], [], seconds)[0]
        if self.listener in ready:
            list(self.listener.notifies(timeout=0))
        with suppress(BlockingIOError):
            return os.read(self.pipe, 1 << 16).decode(errors="replace").split()
        return []
