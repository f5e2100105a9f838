"""Finds local files in one order, and zips a folder so that the same files give the same bytes."""

import glob
import re
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path

from jobferry.errors import ClientError

# They change while the program does not, and it would then no longer attach.
_LEFT_OUT = (".git", "__pycache__", ".DS_Store")


def existing(path: Path) -> Path:
    if not path.is_file():
        raise ClientError(
            f"{path} is not a file." if path.exists() else f"There is no file {path}."
        )
    return path


def matching(base: Path, pattern: str) -> list[Path]:
    """The files that fit, relative to `base` as the pattern is, with mol2 before mol10."""
    names = glob.glob(pattern, root_dir=base, recursive=True)
    if not (found := [name for name in names if (base / name).is_file()]):
        if not set(pattern) & set("*?["):
            existing(base / pattern)
        raise ClientError(f"No file fits {base / pattern}.")
    return [Path(name) for name in sorted(found, key=natural)]


def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts file2 before file10."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def files_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Links count as what they lead to."""
    if folder.resolve() in above:
        raise ClientError(f"{folder} is a link to a folder that holds it.")
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if path.name in _LEFT_OUT:
            continue
        if path.is_dir():
            yield from files_under(path, (*above, folder.resolve()))
        else:
            yield existing(path)


def zip_folder(folder: Path, target: Path, run: Path) -> None:
    """Without dates, owners or compression, which differ from one machine to the next."""
    with zipfile.ZipFile(target, "w") as archive:
        for path in files_under(folder):
            entry, status = zipfile.ZipInfo(path.relative_to(folder).as_posix()), path.stat()
            mode = 0o100755 if status.st_mode & 0o100 or path == run else 0o100644
            entry.create_system, entry.external_attr = 3, mode << 16
            entry.file_size = status.st_size
            with path.open("rb") as source, archive.open(entry, "w") as copy:
                shutil.copyfileobj(source, copy)
