"""The runner inside a batch job. It takes its orders from the job's folder."""

from __future__ import annotations

import math
import os
import selectors
import signal
import socket
import sys
import tempfile
import time
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from . import linux, processes
from .attempts import Attempts
from .chores import Chores
from .home import Home
from .journal import Journal
from .mailbox import Mailbox
from .protocol import ENDING_SIGNALS, Checkpoint, Offer, Terms, copy_back_seconds, saving_seconds

QUICKEST_LOOK, SLOWEST_LOOK = 0.02, 1.0  # at the inbox, which is on a shared file system
ORDER_WAIT_SECONDS = 600
NODE = "job"

# Inside a job, MPI libraries would start their ranks through the batch system, out of the sandbox.
_MPI_ON_THIS_NODE = {
    **{f"{lib}_MCA_ras": "^slurm,tm,pbs,gridengine" for lib in ("OMPI", "PRTE")},
    **{f"{lib}_MCA_plm": "^slurm,tm" for lib in ("OMPI", "PRTE")},
    **{f"{lib}HYDRA_BOOTSTRAP": "fork" for lib in ("", "I_MPI_")},
    "HYDRA_RMK": "user",
}


def run(path: str) -> None:
    os.umask(0o077)
    mailbox = Mailbox(path)
    if first := mailbox.claim("runner"):
        if first == "runner":
            mailbox.write("rerun", True)
        return
    # Locks are not to be trusted on a shared file system.
    with tempfile.TemporaryDirectory(prefix="jobferry-") as locks:
        job = Job(mailbox, Home(path, locks))
        job.serve()
    if job.ending:  # some systems keep no other trace of having ended a job
        signal.signal(job.ending, signal.SIG_DFL)
        os.kill(os.getpid(), job.ending)


class Job:
    def __init__(self, mailbox: Mailbox, home: Home) -> None:
        home.make()
        self.mailbox = mailbox
        self.terms: Terms = mailbox.read("terms")
        self.selector = selectors.PollSelector()
        self.journal = Journal(home.journal, padded=False)
        self.attempts = Attempts(home, self.selector, self.journal, in_job=True)
        self.began = self.busy_at = self.ordered_at = time.monotonic()
        self.look_at = 0.0
        self.closing = ""  # why it starts nothing more
        self.checkpoint: Checkpoint | None = None  # of the attempt that the job is for
        self.ending = 0  # the signal that said so
        patterns = self.terms["variables"]
        self.variables = {
            name: value
            for name, value in os.environ.items()
            if any(fnmatchcase(name, pattern) for pattern in patterns)
        }

    def serve(self) -> None:
        if linux.PRESENT:
            linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
        for number in ENDING_SIGNALS:
            signal.signal(number, lambda got, _: setattr(self, "ending", got))
        self.journal.note("fact", "hello", self._hello())
        chores = Chores(self.attempts)
        while not self.closing or self.journal.claims:
            self._read_orders()
            self._close_if_due()
            if not self.closing:
                self.attempts.start_ready()
            with suppress(OSError):  # the journal keeps it all for the next try
                self.journal.sync()
            for key, _ in self.selector.select(max(self.look_at - time.monotonic(), 0)):
                key.data()
            chores.do_if_due()
        self.attempts.dismiss_idle(0)
        self.journal.note("fact", "left", self.closing)
        self.journal.sync()

    def _hello(self) -> dict[str, Any]:
        hosts = ""
        with suppress(KeyError, OSError), open(os.environ[self.terms["host_file"]]) as file:
            hosts = file.read()
        return {
            "host": socket.gethostname(),
            "variables": self.variables,
            "host_file": hosts,
            "protections": self.attempts.protections,
            "build": os.path.basename(sys.argv[0]),
        }

    def _read_orders(self) -> None:
        now = time.monotonic()
        if now < self.look_at:
            return
        with suppress(OSError):
            orders = list(self.mailbox.unread())
            for _, order in orders:
                self._obey(order)
                self.ordered_at = now
            if orders:
                self.journal.sync()
            for path, _ in orders:
                os.unlink(path)
        self.look_at = now + min(max((now - self.ordered_at) / 20, QUICKEST_LOOK), SLOWEST_LOOK)

    def _obey(self, order: dict[str, Any]) -> None:
        if order["call"] == "limit":
            self.terms["wall_time"] = order["seconds"]
            return
        if order["call"] == "offer":
            order["site"]["nodes"] = [{**self.terms["size"], "node": NODE}]
            for offer in order["offers"]:
                self._fit(offer)
            self.journal.note("offered", "", [offer["name"] for offer in order["offers"]])
        self.attempts.obey(order)

    def _fit(self, offer: Offer) -> None:
        offer["holds"] = [{**offer["holds"][0], "node": NODE}]
        self.checkpoint = None if offer["packed"] else offer["checkpoint"]
        own = offer["env"]
        if self.terms["spread"]:  # its launcher needs all that the job has
            job = {"TMPDIR": "/tmp", **os.environ}
            job.pop("PWD", None)
            offer["env"] = {**job, **own, "PATH": f"{own['PATH']}:{job.get('PATH', os.defpath)}"}
        else:
            offer["env"] = {**self.variables, **_MPI_ON_THIS_NODE, **own}

    def _close_if_due(self) -> None:
        now, wall_time, idle = time.monotonic(), self.terms["wall_time"], self.terms["idle_seconds"]
        site, waiting = self.attempts.site, self.attempts.backlog.waiting
        if self.attempts.busy():
            self.busy_at = now
        left = float("inf") if wall_time is None else wall_time - (now - self.began)
        if self.ending:
            self._end_all("wall_time" if wall_time and left < min(wall_time / 10, 60) else "signal")
        elif wall_time and left < self._last_seconds(wall_time):
            self._end_all("wall_time")
        elif left < self.attempts.backlog.longest and any(
            offer["seconds"] > left for offer, _ in waiting.values()
        ):
            self._close("done")
        elif not self.attempts.busy() and idle is not None and now - self.busy_at >= idle:
            # A shared folder may be slow to show the one order that a job is for.
            if site or idle or now - self.began > ORDER_WAIT_SECONDS:
                self._close("done")
        if self.closing:
            self.attempts.withdraw(list(waiting))

    def _last_seconds(self, wall_time: float) -> float:
        """What an attempt needs to save its state and to bring its outputs back."""
        site = self.attempts.site
        copying = copy_back_seconds(wall_time) if site and site["scratch"] else 0
        return copying + saving_seconds(self.checkpoint, wall_time) or -math.inf

    def _end_all(self, why: str) -> None:
        if self.closing not in ("signal", "wall_time"):
            self._close(why)
            processes.send(self.attempts.keepers, signal.SIGTERM)

    def _close(self, why: str) -> None:
        if why != self.closing:
            self.closing = why
            self.journal.note("fact", "closing", why)
