"""A task's own program. It is unpacked once, and all tasks read it from there."""

from __future__ import annotations

import os
import shutil
import tempfile
import zipfile
import zlib

from .protocol import Input


def provide(entry: Input) -> None:
    """Two keepers may do this at once: the folder appears whole, or not at all."""
    target = entry["program"]
    try:
        os.utime(target)  # which keeps it from being pruned
        return
    except FileNotFoundError:
        os.makedirs(os.path.dirname(target), 0o700, exist_ok=True)
    draft = tempfile.mkdtemp(prefix="draft", dir=os.path.dirname(target))
    try:
        if entry.get("zipped"):
            unzip(entry["source"], draft)
        else:
            shutil.copyfile(entry["source"], f"{draft}/{entry['path']}")
        for folder, _, names in os.walk(draft):
            for name in names:  # a zip from Windows has no modes
                with open(f"{folder}/{name}", "rb") as file:
                    os.fchmod(file.fileno(), 0o755)
                    os.fsync(file.fileno())
        os.rename(draft, target)
    except OSError:
        shutil.rmtree(draft, ignore_errors=True)
        if not os.path.isdir(target):
            raise


def unzip(source: str, folder: str) -> list[str]:
    """Gives the paths that it wrote."""
    try:
        with zipfile.ZipFile(source) as archive:
            return [archive.extract(member, folder) for member in archive.infolist()]
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise OSError(0, f"its zip is damaged ({error})") from None
