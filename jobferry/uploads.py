"""Sends local files, and none that the server has from this user already."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.pool import ThreadPool  # whose threads do not hold up an exit after Ctrl-C
from pathlib import Path
from urllib.parse import quote

from jobferry.connection import CHUNK_BYTES, Body, Connection
from jobferry.errors import ClientError

AT_ONCE = 4
MOST_ASKED = 10_000

Key = tuple[str, str]  # name and checksum


def upload(
    connection: Connection, paths: Iterable[Path], progress: Callable[[int, int], object]
) -> dict[Path, int]:
    """The id of each file. `progress` gets the bytes that were sent, and their total."""
    keys = {path: _key(path) for path in dict.fromkeys(paths)}
    distinct = {key: path for path, key in keys.items()}
    ids = _known(connection, list(distinct))
    sizes = {key: path.stat().st_size for key, path in distinct.items() if key not in ids}
    total, done, lock = sum(sizes.values()), 0, threading.Lock()

    def send(key: Key) -> None:
        counted = 0

        def count(sent: int) -> None:
            nonlocal counted, done
            with lock:
                done, counted = done + sent - counted, sent
                progress(done, total)

        _, file = connection.post("files/", _multipart(distinct[key], sizes[key], count))
        if file["sha256"] != key[1]:
            raise _changed(distinct[key])
        ids[key] = file["id"]

    if sizes:
        with ThreadPool(AT_ONCE) as pool:
            list(pool.imap_unordered(send, sizes))
    return {path: ids[key] for path, key in keys.items()}


def _key(path: Path) -> Key:
    if path.name != path.name.encode(errors="replace").decode():
        raise ClientError(f"The name of {path} is not UTF-8. Rename the file.")
    with path.open("rb") as file:
        return path.name, hashlib.file_digest(file, "sha256").hexdigest()


def _known(connection: Connection, keys: list[Key]) -> dict[Key, int]:
    ids: dict[Key, int] = {}
    for start in range(0, len(keys), MOST_ASKED):
        asked = keys[start : start + MOST_ASKED]
        _, found = connection.post("files/known/", [{"name": n, "sha256": s} for n, s in asked])
        ids |= {key: each for key, each in zip(asked, found, strict=True) if each is not None}
    return ids


def _changed(path: Path) -> ClientError:
    return ClientError(f"{path} changed while it was sent. Try again once it is written.")


def _multipart(path: Path, size: int, count: Callable[[int], None]) -> Body:
    boundary = os.urandom(16).hex()
    field = f"name=file; filename*=UTF-8''{quote(path.name)}"
    head = f"--{boundary}\r\nContent-Disposition: form-data; {field}\r\n\r\n".encode()
    tail = f"\r\n--{boundary}--\r\n".encode()

    def chunks() -> Iterator[bytes]:
        yield head
        try:
            with path.open("rb") as file:
                while left := size - file.tell():
                    if not (chunk := file.read(min(left, CHUNK_BYTES))):
                        raise _changed(path)
                    yield chunk
                    count(file.tell())
        except OSError as error:  # it must not pass for a fault of the network
            raise ClientError(f"{path}: {error.strerror}.") from None
        yield tail

    return Body(f"multipart/form-data; boundary={boundary}", len(head) + size + len(tail), chunks)
