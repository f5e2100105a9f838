"""All that a server does on a resource's own machine. Over SSH, it answers on stdin and stdout."""

from __future__ import annotations

import errno
import getpass
import os
import select
import sys
from collections.abc import Callable
from typing import Any

from . import folder, relay
from .desk import Desk
from .protocol import GREETING, LINE_IDLE_SECONDS, Harvest, Stale, read_message, write_message
from .stock import Stock


class Gateway:
    def __init__(self, home: str, app: Callable[[], str]) -> None:
        """`app` gives the path of the zipapp."""
        self.home = os.path.realpath(home)
        stock, desk, daemon = Stock(self.home), Desk(self.home), relay.Relay(self.home, app)
        calls: list[Callable[..., Any]] = [self.outputs, self.read, self.size, self.checksums]
        calls += [stock.lacking, stock.put, stock.prune, daemon.describe, daemon.relay]
        calls += [desk.command, desk.look, desk.submit, desk.post, desk.seal, desk.remove]
        self.calls = {call.__name__: call for call in calls}

    def outputs(self, place: str, harvest: Harvest) -> list[tuple[str, int]]:
        return list(folder.outputs(f"{self.home}/{place}", harvest))

    def size(self, place: str, path: str) -> int:
        with folder.read_output(f"{self.home}/{place}", path) as file:
            return file.seek(0, os.SEEK_END)

    def read(self, place: str, pieces: list[tuple[str, int, int]]) -> list[bytes]:
        """Each piece is a path, an offset and a length."""
        blobs = []
        for path, offset, length in pieces:
            with folder.read_output(f"{self.home}/{place}", path) as file:
                file.seek(offset)
                blobs.append(file.read(length))
        return blobs

    def checksums(self, place: str, paths: list[str]) -> list[str]:
        sums = []
        for path in paths:
            with folder.read_output(f"{self.home}/{place}", path) as file:
                sums.append(folder.checksum(file))
        return sums


def serve(home: str) -> None:
    """Answer until the server hangs up, or has been silent for long."""
    os.umask(0o077)
    app = os.path.realpath(sys.argv[0])
    gateway, source, sink = Gateway(home, lambda: app), sys.stdin.buffer, sys.stdout.buffer
    facts = {"home": gateway.home, "app": app, "python": sys.executable, "user": getpass.getuser()}
    sink.write(b"\n" + GREETING)
    write_message(sink, facts | {"version": sys.version.split()[0]})
    while select.select([source], [], [], LINE_IDLE_SECONDS)[0] and source.peek(1):  # type: ignore[union-attr]
        request, blobs = read_message(source)
        arguments = request["arguments"] | ({"blobs": blobs} if blobs else {})
        try:
            result = gateway.calls[request["call"]](**arguments)
        except Stale as stale:
            write_message(sink, {"fence": stale.args[0]})
        except OSError as error:
            write_message(sink, {"errno": error.errno, "error": error.strerror or str(error)})
        except ValueError as error:  # such as a NUL in a path
            write_message(sink, {"errno": errno.EINVAL, "error": str(error)})
        else:
            if request["call"] == "read":
                write_message(sink, {}, result)
            else:
                write_message(sink, {"result": result})
