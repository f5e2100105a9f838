"""The bytes behind File rows: in the row when small, else on disk under their checksum."""

import codecs
import errno
import hashlib
import io
import mmap
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, BinaryIO

from django.conf import settings

from providers.runner.home import sync_folder
from providers.runner.protocol import INLINE_BYTES
from scheduler.models.files import File, Form

CHUNK_BYTES = 1 << 20
LEAST_FREE_BYTES = 16 << 20
_NOT_IN_TEXT = bytes(set(range(32)) - set(b"\t\n\v\f\r\x1a\x1b"))


def chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, CHUNK_BYTES), b"")


def path_of(sha256: str) -> Path:
    return Path(settings.DATA, "files", sha256[:2], sha256)


def store(chunks: Iterable[bytes], name: str) -> File:
    """Put bytes away safely. The caller saves the row that this returns."""
    rest, head = iter(chunks), b""
    for chunk in rest:
        head += chunk
        if len(head) > INLINE_BYTES:
            return _store_on_disk(head, rest, name)
    digest = hashlib.sha256(head).hexdigest()
    return File.new(name=name, size=len(head), sha256=digest, form=_first_form(head), data=head)


def _store_on_disk(head: bytes, rest: Iterator[bytes], name: str) -> File:
    with tempfile.TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as scratch:
        with Path(scratch, "draft").open("wb") as draft:
            file = _described(name, chain([head], rest), draft.write)
        _keep(Path(draft.name), file)
    return file


def adopt(draft: Path, name: str, sha256: str) -> File | None:
    """Move a large file into the store. If it has another checksum, remove it."""
    with draft.open("rb") as stream:
        file = _described(name, chunks_of(stream), len)
    if file.sha256 != sha256:
        draft.unlink()
        return None
    _keep(draft, file)
    return file


def _described(name: str, chunks: Iterable[bytes], write: Callable[[bytes], int]) -> File:
    digest, form, size = hashlib.sha256(), Form.TEXT, 0
    for chunk in chunks:
        digest.update(chunk)
        form = _form(form, chunk) if size else _first_form(chunk)
        size += write(chunk)
    return File.new(name=name, size=size, sha256=digest.hexdigest(), form=form)


def _keep(draft: Path, file: File) -> None:
    with draft.open("rb") as stream:
        os.fsync(stream.fileno())
    target = path_of(file.sha256)
    if not target.parent.exists():
        target.parent.mkdir(0o700, parents=True, exist_ok=True)
        sync_folder(str(target.parent.parent))
        sync_folder(str(settings.DATA))
    os.replace(draft, target)
    sync_folder(str(target.parent))


def _first_form(head: bytes) -> Form:
    return _form(Form.WINDOWS_TEXT if head.startswith(codecs.BOM_UTF8) else Form.TEXT, head)


def _form(so_far: Form, chunk: bytes) -> Form:
    if so_far == Form.BINARY or len(chunk.translate(None, _NOT_IN_TEXT)) < len(chunk):
        return Form.BINARY
    return Form.WINDOWS_TEXT if b"\r" in chunk else so_far


def on_disk(file: File) -> Path:
    """Where to copy it from. A small file is written there when it is first asked for."""
    if file.data is not None and not path_of(file.sha256).exists():
        _store_on_disk(bytes(file.data), iter(()), file.name)
    return path_of(file.sha256)


def check_room(size: int) -> None:
    """Refuse a copy that would fill the disk that the database may be on."""
    if size > INLINE_BYTES and shutil.disk_usage(settings.DATA).free < size + LEAST_FREE_BYTES:
        raise OSError(errno.ENOSPC, f"the server's disk has no room for {size >> 20:,} MB")


def open_stored(file: File) -> BinaryIO:
    return path_of(file.sha256).open("rb") if file.data is None else io.BytesIO(file.data)


def head_of(file: File, size: int) -> bytes:
    with open_stored(file) as stream:
        return stream.read(min(size, file.size))


@contextmanager
def mapped(file: File) -> Iterator[bytes | mmap.mmap]:
    """All the bytes, to search, without holding them in memory."""
    if file.data is not None:
        yield bytes(file.data)
        return
    with open_stored(file) as stream:
        # Unmapped with its last reference: a match keeps one for as long as it lives.
        yield mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)


def with_unix_lines(file: File) -> File:
    """A copy without carriage returns or a byte-order mark. Every other byte stays."""
    with open_stored(file) as stream:
        if stream.read(3) != codecs.BOM_UTF8:
            stream.seek(0)
        text = io.TextIOWrapper(stream, "latin-1")
        parts = iter(partial(text.read, CHUNK_BYTES), "")
        return store((part.encode("latin-1") for part in parts), file.name)
