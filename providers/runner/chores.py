"""What a runner does now and then, between events."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress

from .attempts import Attempts
from .home import empty_trash

EVERY_SECONDS = 0.25


class Chores:
    def __init__(self, attempts: Attempts) -> None:
        self.attempts = attempts
        self.due_at = 0.0
        self.remover = 0

    def do_if_due(self) -> None:
        if time.monotonic() >= self.due_at:
            self.due_at = time.monotonic() + EVERY_SECONDS
            with suppress(OSError):
                self._do()

    def _do(self) -> None:
        self.attempts.check_strays()
        self.attempts.dismiss_idle()
        self.attempts.drop_old_files()
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
                if os.WIFSTOPPED(child[1]):  # a keeper that its task stopped watches nothing
                    os.kill(child[0], signal.SIGKILL)
                elif child[0] == self.remover:
                    self.remover = 0
        self.remover = self.remover or empty_trash(self.attempts.home.trash)
