"""The attempts that a runner holds, from offer to release. Each name starts at most once."""

from __future__ import annotations

import errno
import json
import os
import selectors
import time
from contextlib import suppress
from typing import Any

from . import folder, processes, sandbox
from .backlog import Backlog
from .home import Home, lack_of_room, take_lock
from .journal import Journal
from .keeper import Keeper
from .protocol import Offer, Record, Site
from .run import machine_fault

KEEPER_IDLE_SECONDS = 30.0


class Attempts:
    def __init__(
        self, home: Home, selector: selectors.BaseSelector, journal: Journal, in_job: bool = False
    ) -> None:
        self.home, self.selector, self.journal, self.in_job = home, selector, journal, in_job
        self.protections = sandbox.protections()
        self.backlog = Backlog()
        self.site: Site | None = None
        self.idle: list[Keeper] = []
        self.keepers: set[int] = set()  # the process ids of all ours
        self.changed = False  # since the server last polled
        # Claims whose keepers are not our children, or are dead.
        self.strays = set(self.journal.claims)
        for claim in self.journal.claims.values():
            self.backlog.hold(claim)

    def busy(self) -> bool:
        return bool(self.journal.claims or self.backlog.waiting)

    def poll(self) -> dict[str, Any]:
        problem = self._problem()
        self.changed = False
        return {
            "journal": self.journal.id,
            "now": time.time(),
            "problem": problem,
            "waiting": list(self.backlog.waiting),
            "running": self.journal.running(),
            "ended": self.journal.exits,
        }

    def _problem(self) -> str:
        try:
            self.journal.sync()
            return lack_of_room(self.home.path)
        except OSError as error:
            return error.strerror or str(error)

    def obey(self, order: dict[str, Any]) -> None:
        if order["call"] == "offer":
            self.offer(order["offers"], order["site"])
        else:
            calls = {"withdraw": self.withdraw, "cancel": self.cancel, "release": self.release}
            calls[order["call"]](order["names"])

    def offer(self, offers: list[Offer], site: Site) -> None:
        self.site = site
        self.backlog.nodes = {node["node"]: node for node in site["nodes"]}
        for offer in offers:
            if not self._holds(offer["name"]):
                self.backlog.add(offer)

    def _holds(self, name: str) -> bool:
        journal = self.journal
        return name in self.backlog.waiting or name in journal.claims or name in journal.exits

    def withdraw(self, names: list[str]) -> None:
        """Give back those that have not started."""
        self._drop(names, "withdrawn")

    def cancel(self, names: list[str]) -> None:
        self._drop(names, "cancelled")
        for name in names:
            if name in self.journal.claims:
                open(self.home.cancel_note(name), "w").close()

    def _drop(self, names: list[str], outcome: str) -> None:
        for name in names:
            if name not in self.journal.claims and name not in self.journal.exits:
                self.backlog.waiting.pop(name, None)
                self._end(name, {"outcome": outcome, "code": outcome, "files": {}})

    def release(self, names: list[str]) -> None:
        """Forget ended attempts whose outputs the server has stored."""
        for name in names:
            if name in self.journal.exits:
                with suppress(FileNotFoundError):
                    os.rename(self.home.attempt(name), f"{self.home.trash}/{name}")
                self.journal.note("forget", name)

    def start_ready(self) -> None:
        """Start what fits. The claims of one round share one sync."""
        if self.site is None:
            return
        site, claimed = self.site, []
        missing = set(site["require"]) - set(self.protections)
        for offer, waited in self.backlog.ready():
            name, holds = offer["name"], offer["holds"]
            try:
                if missing and not offer["trusted"]:
                    raise OSError(errno.EPERM, f"it lacks the protection of {', '.join(missing)}")
                keeper = self._keeper(self.protections if site["confine"] else None)
            except OSError as error:
                self._end(name, machine_fault(error).record)
                continue
            keeper.attempt = name
            claim = self.backlog.take(holds)
            first_core = self.backlog.first_core(claim)
            record = {"started": time.time(), "waited": waited, "first_core": first_core}
            claim.update(keeper=keeper.name, record=record)
            self.journal.note("claim", name, claim)
            claimed.append((keeper, offer, claim["devices"]))
        if not claimed:
            return
        self.changed = True
        try:
            self.journal.sync()
        except OSError as error:
            for keeper, _, _ in claimed:
                self._finish(keeper, machine_fault(error).record)
            return
        for keeper, offer, devices in claimed:
            keeper.give(offer, site, devices)

    def _keeper(self, protections: list[str] | None) -> Keeper:
        for keeper in reversed(self.idle):
            if keeper.protections == protections:
                self.idle.remove(keeper)
                return keeper
        keeper = Keeper(self.home, protections, self.in_job)
        self.keepers.add(keeper.pid)
        self.selector.register(keeper.channel, selectors.EVENT_READ, lambda: self._hear(keeper))
        return keeper

    def _hear(self, keeper: Keeper) -> None:
        try:
            record = keeper.receive()
        except EOFError:
            if keeper.attempt:
                self.strays.add(keeper.attempt)
            self._dismiss(keeper)
            return
        if record:
            self._finish(keeper, record)

    def _finish(self, keeper: Keeper, record: Record) -> None:
        assert keeper.attempt
        self._end(keeper.attempt, record)
        keeper.attempt, keeper.idle_since = None, time.monotonic()
        self.idle.append(keeper)

    def _end(self, name: str, record: Record) -> None:
        claim = self.journal.claims.get(name)
        if claim:
            self.backlog.free(claim)
            record.update(claim["record"])
        record.setdefault("ended", time.time())
        self.journal.note("exit", name, record)
        self.changed = True

    def _dismiss(self, keeper: Keeper) -> None:
        self.selector.unregister(keeper.channel)
        self.keepers.discard(keeper.pid)
        keeper.dismiss()
        with suppress(ValueError):
            self.idle.remove(keeper)

    def dismiss_idle(self, seconds: float = KEEPER_IDLE_SECONDS) -> None:
        while self.idle and time.monotonic() - self.idle[0].idle_since >= seconds:
            self._dismiss(self.idle[0])

    def _is_gone(self, keeper: str) -> bool:
        """Whether a keeper has died. Then its lock is removed."""
        path = self.home.keeper_lock(keeper)
        if os.path.exists(path):
            lock = take_lock(path)
            if lock is None:
                return False
            os.close(lock)
            os.unlink(path)
        return True

    def check_strays(self) -> None:
        """End each attempt whose keeper is gone: by the record that it left, or as lost."""
        for name in list(self.strays):
            if not self._is_gone(self.journal.claims[name]["keeper"]):
                continue
            try:
                with open(self.home.exit_note(name), "rb") as file:
                    record: Record = json.load(file)
            except FileNotFoundError:
                if not processes.kill_orphans(name, self.keepers):
                    continue
                with suppress(OSError):
                    folder.make_readable(self.home.attempt(name))
                record = {"outcome": "lost", "code": "lost"}
            self.strays.remove(name)
            self._end(name, record)

    def drop_old_files(self) -> None:
        """Notes on attempts that have ended, and the locks of keepers that are gone."""
        if len(locks := os.listdir(self.home.keepers)) > len(self.keepers):
            for keeper in locks:
                self._is_gone(keeper)
        for entry in os.scandir(self.home.notes):
            if entry.name.partition(".")[0] not in self.journal.claims:
                with suppress(FileNotFoundError):
                    os.unlink(entry.path)
