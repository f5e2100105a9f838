"""Brings an ended attempt's outputs into the store: in batches, checked, and resuming."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from django.conf import settings

from providers.interface import MOST_PIECES, PIECE_BYTES, Provider
from scheduler.models import Attempt, File
from scheduler.storage import files
from scheduler.storage.outputs import store_output, stored_name

Listed = tuple[str, int]  # a path and a size


def fetch_outputs(provider: Provider, attempt: Attempt, listed: Sequence[Listed]) -> Iterator[File]:
    """The caller saves the rows. A copy that differs from its original raises OSError."""
    small: list[Listed] = []
    for path, size in listed:
        if size > PIECE_BYTES:
            continue
        if len(small) == MOST_PIECES or size + sum(each for _, each in small) > PIECE_BYTES:
            yield from _together(provider, attempt, small)
            small = []
        small.append((path, size))
    if small:
        yield from _together(provider, attempt, small)
    yield from (_in_pieces(provider, attempt, *each) for each in listed if each[1] > PIECE_BYTES)


def _together(provider: Provider, attempt: Attempt, listed: Sequence[Listed]) -> Iterator[File]:
    files.check_room(sum(size for _, size in listed))
    contents = provider.read(attempt.address, [(path, 0, size) for path, size in listed])
    sums = provider.checksums(attempt.address, listed)
    for (path, _), content, checksum in zip(listed, contents, sums, strict=True):
        if hashlib.sha256(content).hexdigest() != checksum:
            raise _differs(path)
        yield store_output(attempt, path, content)


def _in_pieces(provider: Provider, attempt: Attempt, path: str, size: int) -> File:
    name = stored_name(path)
    label = hashlib.sha256(f"{attempt.name}/{name}".encode()).hexdigest()
    draft = Path(settings.FILE_UPLOAD_TEMP_DIR, f"{label}.part")
    with draft.open("ab") as stream:
        files.check_room(size - stream.tell())
        for offset in range(stream.tell(), size, PIECE_BYTES):
            stream.write(provider.read(attempt.address, [(path, offset, PIECE_BYTES)])[0])
    file = files.adopt(draft, name, provider.checksums(attempt.address, [(path, size)])[0])
    if file is None:
        raise _differs(path)
    file.attempt_id = attempt.pk
    return file


def _differs(path: str) -> OSError:
    return OSError(0, f"the copy of {stored_name(path)} differed from the original")
