"""Writes files whole or not at all, and only inside the folder that was asked for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import BinaryIO

from jobferry.errors import ClientError


@contextmanager
def whole_file(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """The file gets its name once all of it is written."""
    if path.is_dir():
        raise ClientError(f"{path} is a folder, so a file cannot take its name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".jobferry-{os.urandom(8).hex()}.part")
    try:
        with open(part, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def inside(folder: Path, name: str) -> Path:
    """The place for a name that the server gave. No link in the folder is followed out of it."""
    relative, path = PurePath(name), folder / name
    plain = relative.parts and not relative.anchor and ".." not in relative.parts
    if not plain or not path.parent.resolve().is_relative_to(folder.resolve()):
        raise ClientError(f"{name!r} would land outside {folder}, so it was not written.")
    return path
