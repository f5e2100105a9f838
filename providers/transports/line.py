"""A lasting channel to a gateway, which this host's processes use in turn.

It is a detached process between two named pipes. So a call costs no login, shell or Python
start, and a resource never has more channels open than it has named lines.
"""

import fcntl
import hashlib
import io
import json
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from providers.interface import Fenced, ProviderError
from providers.runner.protocol import GREETING, LINE_IDLE_SECONDS, read_message, write_message
from providers.transports import opening
from providers.transports.reading import RemoteFile

SILENCE_SECONDS = 60.0
MOST_CHATTER_BYTES = 1 << 20  # from a shell's start-up files

Spawn = Callable[..., "subprocess.Popen[bytes]"]


class Line:
    def __init__(
        self,
        path: Path,
        reach: Callable[[], None],
        spawn: Spawn,
        first: Callable[[], bytes],
        terms: Any,
        patience: float,
    ) -> None:
        """`reach` raises unless the machine can be reached, and `first` gives what opens a gateway.

        A line opened on other `terms` is not used.
        """
        self.reach = reach
        self.path, self.spawn, self.first, self.patience = path, spawn, first, patience
        self.signature = hashlib.sha256(repr(terms).encode()).hexdigest()
        self._facts: dict[str, str] = {}

    def facts(self) -> dict[str, str]:
        """The gateway's home, zipapp, Python and account."""
        if not self._facts:
            with self._turn(self.patience):
                pass
        return self._facts

    def call(
        self, call: str, /, seconds: float = 0, blobs: Sequence[bytes] = (), **given: Any
    ) -> Any:
        """`seconds` is how long the call's own work may take."""
        with self._turn(self.patience + seconds) as stream:
            write_message(stream, {"call": call, "arguments": given}, blobs)
            answer, contents = read_message(stream)
        if "fence" in answer:
            raise Fenced(answer["fence"])
        if "error" in answer:
            raise OSError(answer["errno"], answer["error"])
        return answer.get("result", contents)

    def open(self, place: str, path: str) -> BinaryIO:
        def read(offset: int, length: int) -> bytes:
            return bytes(self.call("read", place=place, pieces=[(path, offset, length)])[0])

        return io.BufferedReader(RemoteFile(self.call("size", place=place, path=path), read))

    def hang_up(self) -> None:
        with self._state() as (state, _):
            self._end(state)
        self._facts = {}

    def _file(self, suffix: str) -> str:
        return f"{self.path}.{suffix}"

    @contextmanager
    def _state(self) -> Iterator[tuple[dict[str, Any], Callable[[dict[str, Any]], None]]]:
        """Hold the line. What is stored about it is stored again only if all goes well."""
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with open(self._file("state"), "a+b", buffering=0) as file:
            give_up = time.monotonic() + self.patience
            while not _locked(file):
                if time.monotonic() > give_up:
                    raise ProviderError("its connection is busy")
                time.sleep(0.005)
            file.seek(0)
            state = {}
            with suppress(ValueError):
                state = json.loads(file.read())

            def store(value: dict[str, Any]) -> None:
                file.truncate(0)
                file.write(json.dumps(value).encode())

            # If we are killed halfway, the next in turn must not read our answer for its own.
            store({"pid": state.get("pid")})
            yield state, store
            store(state)

    @contextmanager
    def _turn(self, seconds: float) -> Iterator[BinaryIO]:
        with self._state() as (state, store):
            fresh = 0 <= time.time() - state.get("at", 0) < LINE_IDLE_SECONDS - SILENCE_SECONDS
            usable = fresh and state["signature"] == self.signature and self._is_up()
            ready = usable
            try:
                if not usable:
                    self._end(state)
                    self.reach()
                    state["pid"] = self._start()
                    store(state)  # so that the next in turn can end it, if we are killed
                with _Pipes(self._file("in"), self._file("out"), seconds) as pipes:
                    stream: Any = io.BufferedRWPair(pipes, pipes, 1 << 16)
                    if not usable:
                        _await_shell(pipes, stream)
                        ready = True
                        state["facts"] = self._greet(stream)
                    self._facts = state["facts"]
                    yield stream
            except TimeoutError:
                self._end(state)
                silent = f"it has not answered for {seconds:.0f} s"
                raise ProviderError(silent if ready else f"{silent}: {opening.STUCK}") from None
            except (OSError, EOFError, ValueError) as error:
                self._end(state)
                said = ""
                with suppress(OSError):
                    said = Path(self._file("err")).read_text(errors="replace")
                self.reach()  # if the connection is down, that has the true reason
                raise opening.why_not(said, ready) from error
            state |= {"at": time.time(), "signature": self.signature}

    def _is_up(self) -> bool:
        try:
            os.close(os.open(self._file("in"), os.O_WRONLY | os.O_NONBLOCK))
        except OSError:
            return False
        return True

    def _end(self, state: dict[str, Any]) -> None:
        if state.get("pid") and self._is_up():
            with suppress(OSError):
                os.killpg(state["pid"], signal.SIGKILL)
        for name in ("in", "out"):
            Path(self._file(name)).unlink(missing_ok=True)
        state.clear()

    def _start(self) -> int:
        Path(self._file("err")).unlink(missing_ok=True)  # the last one may still write to it
        for name in ("in", "out"):
            os.mkfifo(self._file(name), 0o600)
        # It holds both ends of each pipe, so it sees no hang-up between our turns.
        with (
            open(self._file("in"), "r+b", buffering=0) as stdin,
            open(self._file("out"), "r+b", buffering=0) as stdout,
            open(self._file("err"), "wb") as stderr,
        ):
            process = self.spawn(stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True)
        threading.Thread(target=process.wait, daemon=True).start()
        return process.pid

    def _greet(self, stream: BinaryIO) -> dict[str, Any]:
        stream.write(self.first())
        stream.flush()
        _skip_to(stream, GREETING)
        return read_message(stream)[0]


def _await_shell(pipes: "_Pipes", stream: BinaryIO) -> None:
    """A start-up file that asks a question gets an empty line, which does our script no harm."""
    pipes.nudge = b"\n"
    _skip_to(stream, f"{opening.READY}\n".encode())
    pipes.nudge = b""


def _skip_to(stream: BinaryIO, wanted: bytes) -> None:
    chatter = 0
    while (line := stream.readline(MOST_CHATTER_BYTES)) != wanted:
        chatter += len(line)
        if not line or chatter > MOST_CHATTER_BYTES:
            raise EOFError


def _locked(file: Any) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class _Pipes(io.RawIOBase):
    """Our ends of the two pipes. Silence for too long raises TimeoutError."""

    _ends: tuple[int, ...] = ()
    nudge = b""  # sent now and then while we wait

    def __init__(self, inward: str, outward: str, seconds: float) -> None:
        self.seconds = seconds
        self._ends += (os.open(outward, os.O_RDONLY | os.O_NONBLOCK),)
        self._ends += (os.open(inward, os.O_WRONLY | os.O_NONBLOCK),)

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def _when_ready(self, end: int, event: int, step: Callable[[], int]) -> int:
        # Tried before each wait: a pipe whose writer left before we opened it wakes no poll.
        waiter, give_up = select.poll(), time.monotonic() + self.seconds
        waiter.register(end, event)
        while time.monotonic() < give_up:
            with suppress(BlockingIOError):
                return step()
            if not waiter.poll(200 if self.nudge else 1000) and self.nudge:
                with suppress(BlockingIOError):
                    os.write(self._ends[1], self.nudge)
        raise TimeoutError

    def readinto(self, buffer: Any) -> int:
        end = self._ends[0]
        return self._when_ready(end, select.POLLIN, lambda: os.readv(end, [buffer]))

    def write(self, data: Any) -> int:
        end = self._ends[1]
        return self._when_ready(end, select.POLLOUT, lambda: os.write(end, data))

    def close(self) -> None:
        ends, self._ends = self._ends, ()
        for end in ends:
            os.close(end)
        super().close()
