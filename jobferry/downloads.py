"""Brings a task's or a workflow's files into a folder."""

import shutil
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import quote

from jobferry.connection import Connection
from jobferry.errors import ClientError
from jobferry.saving import inside, whole_file
from jobferry.work import Task, Work

Progress = Callable[[int], object]


def download(
    connection: Connection, work: Work, folder: Path, patterns: Sequence[str], progress: Progress
) -> list[Path]:
    if isinstance(work, Task) and (patterns or not work.ended):
        return _one_by_one(connection, work, folder, patterns, progress)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as spool:  # the system's own folder may be small
        connection.fetch(f"{work.route}files.zip", spool, progress)
        try:
            with zipfile.ZipFile(spool) as archive:
                names = [name for name in archive.namelist() if not name.endswith("/")]
                places = _places(work, names, folder, patterns)
                for name, path in places.items():
                    with archive.open(name) as source, whole_file(path) as file:
                        shutil.copyfileobj(source, file)
        except zipfile.BadZipFile as error:
            raise ClientError(f"The files came damaged ({error}). Try again.") from None
    return list(places.values())


def _one_by_one(
    connection: Connection, task: Task, folder: Path, patterns: Sequence[str], progress: Progress
) -> list[Path]:
    routes = {"stdout": "stdout", "stderr": "stderr"}
    for each in connection.rows(f"{task.route}files/"):
        routes[each["path"]] = f"files/{quote(each['path'])}"
    places = _places(task, list(routes), folder, patterns)
    for name, path in places.items():
        with whole_file(path) as file:
            connection.fetch(task.route + routes[name], file, progress)
    return list(places.values())


def _places(work: Work, names: list[str], folder: Path, patterns: Sequence[str]) -> dict[str, Path]:
    chosen = set() if patterns else set(names)
    for pattern in patterns:
        if not (fitting := {name for name in names if _fits(name, pattern)}):
            raise ClientError(f"{work} has no file that fits {pattern!r}.")
        chosen |= fitting
    return {name: inside(folder, name) for name in names if name in chosen}


def _fits(name: str, pattern: str) -> bool:
    """By its path, by the end of its path, or by a folder that it is in."""
    forms = (pattern, f"*/{pattern}", f"{pattern.rstrip('/')}/*")
    return name == pattern or any(fnmatchcase(name, form) for form in forms)
