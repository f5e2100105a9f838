"""A job's folder, which the login node and the job's runner share. It is that runner's home.

Orders go in as files in `inbox/`, and answers come out in the journal. Whoever makes the link
`claim` first decides the job's fate: its runner, which may then start attempts, or the server,
which so seals it. A copy of the job that comes later does nothing.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .home import sync_folder, write_whole
from .journal import Entries
from .protocol import encode

LOG_TAIL_BYTES = 600


class Mailbox:
    def __init__(self, path: str) -> None:
        self.path = path
        self.inbox = f"{path}/inbox"

    def make(self, files: dict[str, str]) -> None:
        os.makedirs(self.inbox, 0o700, exist_ok=True)
        for name, text in files.items():
            write_whole(f"{self.path}/{name}", text.encode())

    def write(self, name: str, value: Any) -> None:
        write_whole(f"{self.path}/{name}", encode(value))

    def read(self, name: str) -> Any:
        try:
            with open(f"{self.path}/{name}", "rb") as file:
                return json.load(file)
        except (FileNotFoundError, ValueError):  # a crash can leave a new file empty
            return None

    def claim(self, who: str) -> str:
        """Gives whoever was first: "" if that is us."""
        try:
            os.symlink(who, f"{self.path}/claim")
        except FileExistsError:
            return os.readlink(f"{self.path}/claim")
        sync_folder(self.path)
        return ""

    def post(self, order: dict[str, Any]) -> None:
        """Orders are numbered, and not dated: the clock of a login node can step back."""
        number = (self.read("posted") or 0) + 1
        self.write("posted", number)
        self.write(f"inbox/{number:012}", order)

    def unread(self) -> Iterator[tuple[str, dict[str, Any]]]:
        with suppress(FileNotFoundError):
            for name in sorted(filter(str.isdigit, os.listdir(self.inbox))):
                if order := self.read(f"inbox/{name}"):
                    yield f"{self.inbox}/{name}", order

    def look(self) -> dict[str, Any]:
        """The inbox goes first: an order leaves it only once the journal has its names."""
        offered = {each["name"] for _, order in self.unread() for each in order.get("offers", ())}
        entries = Entries(f"{self.path}/journal")
        claim = log = ""
        with suppress(FileNotFoundError):
            claim = os.readlink(f"{self.path}/claim")
        with suppress(FileNotFoundError), open(f"{self.path}/log", "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - LOG_TAIL_BYTES, 0))
            log = file.read().decode(errors="replace")
        return {
            "waiting": list((offered | entries.offered) - {*entries.claims, *entries.exits}),
            "running": entries.running(),
            "ended": entries.exits,
            "facts": entries.facts,
            "claim": claim,
            "rerun": os.path.exists(f"{self.path}/rerun"),
            "answer": self.read("answer"),
            "log": log,
        }
