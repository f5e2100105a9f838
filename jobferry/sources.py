"""Turns the local paths in a task or a workflow into uploads.

Whatever has another shape than is expected here is passed on: the server names what is wrong.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from jobferry import folders
from jobferry.connection import Connection, Json
from jobferry.errors import ClientError
from jobferry.uploads import upload


def with_uploads(
    connection: Connection,
    request: Json,
    base: Path,
    package: Callable[[str], Json],
    progress: Callable[[int, int], object],
) -> Json:
    """A copy of the request with `{file: ID}` for each path. None is sent until all are found."""
    with tempfile.TemporaryDirectory(prefix="jobferry-") as scratch:
        walk = _Walk(base, Path(scratch), package)
        try:
            body: Json = walk.step(request)
        except RecursionError:
            raise ClientError("This is nested too deeply.") from None
        ids = upload(connection, [source["file"] for source in walk.local], progress)
    for source in walk.local:
        source["file"] = ids[source["file"]]
    return body


def _split(source: Any) -> tuple[Path | None, Json]:
    """Its local path, if it has one, and its other fields."""
    if isinstance(source, str | os.PathLike) and source != "":  # which would mean the whole folder
        return Path(os.path.expanduser(source)), {}
    if isinstance(source, Mapping) and "task" not in source:
        if isinstance(source.get("path"), str | os.PathLike):
            return _split(source["path"])[0], {k: v for k, v in source.items() if k != "path"}
    return None, {}


def _listed(values: Any) -> Iterable[Any]:
    one = isinstance(values, str | Mapping) or not isinstance(values, Iterable)
    return [values] if one else values


def _changed(fields: Any, **changes: Callable[[Any], Any]) -> Any:
    if not isinstance(fields, Mapping):
        return fields
    return {k: changes[k](v) if k in changes and v is not None else v for k, v in fields.items()}


class _Walk:
    def __init__(self, base: Path, scratch: Path, package: Callable[[str], Json]) -> None:
        self.base, self.scratch, self.package = base, scratch, package
        self.local: list[Json] = []
        self.zipped: dict[tuple[Path, Path], Path] = {}

    def step(self, step: Any) -> Any:
        """A task, a step or a whole workflow."""
        return _changed(
            step,
            inputs=self.named,
            files=self.files,
            program=self.program,
            final=self.step,
            tasks=lambda steps: [self.step(each) for each in _listed(steps)],
            sweep=lambda sweep: self.sweep(sweep, step),
        )

    def one(self, source: Any) -> Any:
        path, rest = _split(source)
        return source if path is None else self.file(self.base / path, rest)

    def file(self, path: Path, rest: Json) -> Json:
        self.local.append({**rest, "file": folders.existing(path)})
        return self.local[-1]

    def named(self, sources: Any) -> Any:
        if not isinstance(sources, Mapping):
            return sources
        return {name: self.one(source) for name, source in sources.items()}

    def expand(self, path: Path) -> list[Path]:
        if (self.base / path).is_dir():
            within = self.base / path
            return [path / each.relative_to(within) for each in folders.files_under(within)]
        return [path] if (self.base / path).exists() else folders.matching(self.base, str(path))

    def files(self, sources: Any) -> Any:
        if isinstance(sources, Mapping) and _split(sources)[0] is None:
            return self.named(sources)
        found = []
        for source in _listed(sources):
            path, rest = _split(source)
            if path is None:
                found.append(source)
                continue
            for each in self.expand(path):
                name = _name_in_task(each, path, rest.get("as"))
                found.append(self.file(self.base / each, rest | {"as": name}))
        return found

    def program(self, source: Any) -> Any:
        path, rest = _split(source)
        if path is None or not (folder := self.base / path).is_dir():
            return self.one(source)
        if not isinstance(rest.get("run"), str):
            raise ClientError(f"The program {folder} is a folder. Name the file in it to `run`.")
        run = folders.existing(folder / rest["run"])
        if (folder, run) not in self.zipped:
            target = Path(tempfile.mkdtemp(dir=self.scratch), f"{folder.resolve().name}.zip")
            folders.zip_folder(folder, target, run)
            self.zipped[folder, run] = target
        return self.file(self.zipped[folder, run], rest)

    def sweep(self, sweep: Any, step: Mapping[str, Any]) -> Any:
        def axes(given: Any) -> Any:
            task = sweep.get("task", step)
            if not (isinstance(given, Mapping) and isinstance(task, Mapping)):
                return given
            name = task.get("package")
            slots = self.package(name).get("inputs", {}) if isinstance(name, str) else {}
            slots = {slot.casefold() for slot in slots}
            return {k: self.axis(v, str(k).casefold() in slots) for k, v in given.items()}

        def table(source: Any) -> Any:
            return self.one(_changed(source, files=self.files))

        return _changed(sweep, task=self.step, over=axes, zip=axes, table=table)

    def axis(self, values: Any, is_slot: bool) -> Any:
        if not is_slot:
            return values if isinstance(values, str | Mapping) else list(_listed(values))
        found = []
        for source in _listed(values):
            path, rest = _split(source)
            if path is None:
                found.append(source)
            else:
                found += [self.file(self.base / each, rest) for each in self.expand(path)]
        return found


def _name_in_task(file: Path, given: Path, rename: Any) -> Any:
    """A file keeps its relative path. For a folder or a pattern, `as` names the folder."""
    if file == given and rename:
        return rename
    in_folder = file != given and file.is_relative_to(given)
    if rename:
        return f"{rename}/{file.relative_to(given).as_posix() if in_folder else file.name}"
    if not file.anchor and ".." not in file.parts:
        return file.as_posix()
    if in_folder:
        return (given.resolve().name / file.relative_to(given)).as_posix()
    return file.name
