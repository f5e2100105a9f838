"""Runs the web server and the workers as child processes, and keeps them running."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from django.db import connections

log = logging.getLogger(__name__)

STOP_SECONDS = 5
COLLECT_SECONDS = 30
_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _Lifeline:
    """Ends every forked descendant when its parent ends, even by `kill -9`."""

    def __init__(self) -> None:
        self.read, self.write = os.pipe()
        os.register_at_fork(after_in_child=self._follow_parent)

    def _follow_parent(self) -> None:
        os.close(self.write)
        threading.Thread(target=self._watch, args=[self.read], daemon=True).start()
        self.read, self.write = os.pipe()

    @staticmethod
    def _watch(parent: int) -> None:
        os.read(parent, 1)
        os._exit(1)


def _collect() -> None:
    """An idle process never starts its collector, and would keep its last large request."""
    while True:
        time.sleep(COLLECT_SECONDS)
        gc.collect()


def _start(name: str, job: Callable[[], None]) -> BaseProcess:
    def child() -> None:
        os.setpgid(0, 0)  # Ctrl-C reaches us alone, and we stop the others in order
        for number in _STOPPING:
            signal.signal(number, signal.SIG_DFL)
        job()

    process = multiprocessing.get_context("fork").Process(target=child, name=name)
    process.start()
    return process


def run(jobs: Mapping[str, Callable[[], None]], started: Callable[[], None]) -> None:
    """Return after Ctrl-C or SIGTERM. Running tasks go on under their runner."""
    for number in _STOPPING:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, signal.default_int_handler)
    multiprocessing.set_start_method("fork", force=True)
    connections.close_all()
    gc.freeze()  # or each child's collector would copy the pages that they share
    gc.set_threshold(20_000)  # a pass makes many objects and few cycles
    os.register_at_fork(
        after_in_child=lambda: threading.Thread(target=_collect, daemon=True).start()
    )
    _Lifeline()
    children: dict[str, BaseProcess] = {}
    try:
        for name, job in jobs.items():
            children[name] = _start(name, job)
        started()
        while True:
            wait([child.sentinel for child in children.values()])
            time.sleep(0.5)
            for name, child in children.items():
                if not child.is_alive():
                    log.error("The %s stopped with status %s; restarting.", name, child.exitcode)
                    children[name] = _start(name, jobs[name])
    except KeyboardInterrupt:
        for number in _STOPPING:
            signal.signal(number, signal.SIG_IGN)
    finally:
        for child in children.values():
            child.terminate()
        for child in children.values():
            child.join(STOP_SECONDS)
            child.kill()
