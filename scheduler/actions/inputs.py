"""A task's input files: where they come from, where they go, and what they say about its size."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from scheduler.actions.request import Source, TaskRequest
from scheduler.catalog import commands, paths, sizing
from scheduler.catalog.package import Package, Slot
from scheduler.models import File, Task, TaskInput, User
from scheduler.models.files import Form
from scheduler.models.rows import insert_rows
from scheduler.problems import Problem, Refused, refuse, unknown, within
from scheduler.storage import files, urls

_EXTRA_FILE = Slot()


class Inputs:
    """Resolves the inputs of one submission. A file that many tasks use is read once."""

    def __init__(self, user: User) -> None:
        self.user = user
        self._uploads: dict[int, File] = {}
        self._texts: dict[tuple[str, str], File] = {}
        self._cleaned: dict[str, File] = {}
        self._hosts: set[str] = set()
        self._sizings: dict[tuple[Any, ...], tuple[dict[str, int], dict[str, float]]] = {}

    def resolve(self, spec: Package, request: TaskRequest, need_all: bool) -> list[TaskInput]:
        problems = [
            Problem(f"inputs.{name}", unknown("input", name, spec.inputs), "unknown_input")
            for name in request.inputs
            if name not in spec.inputs
        ] + [
            Problem(f"inputs.{name}", f"{spec.name} needs the input {name!r}.", "required")
            for name, slot in spec.inputs.items()
            if need_all and slot.required and name not in request.inputs
        ]
        if problems:
            raise Refused(*problems)
        found = []
        for name, source in request.inputs.items():
            with within("inputs", name):
                found.append(self._input(spec, name, source))
        for index, source in enumerate(request.files):
            with within("files", index):
                found.append(self._input(spec, "", source))
        _check_apart([*(each.path for each in found), *spec.files])
        return found

    def _input(self, spec: Package, name: str, source: Source) -> TaskInput:
        entry, slot = TaskInput.new(slot=name), spec.inputs.get(name, _EXTRA_FILE)
        own_name = source.rename or source.name
        if source.url is not None:
            entry.url = source.url
            url_name = self._check_url(source.url)
            own_name = own_name or url_name or name
        else:
            file = self._file(source)
            self.attach(entry, spec, file)
            own_name = own_name or (PurePosixPath(file.name).name if file.attempt_id else file.name)
        try:
            path = paths.check_relative(slot.rename or own_name)
        except ValueError as error:
            raise refuse("as", f"{error}. Give it another name with `as`.") from None
        entry.path = paths.plain(path) if slot.plain_name else path
        return entry

    def _file(self, source: Source) -> File:
        if source.file is None:
            key = (source.name or source.rename or "", source.text or "")
            if key not in self._texts:
                self._texts[key] = files.store([key[1].encode()], key[0])
                self._texts[key].owner = self.user
            return self._texts[key]
        if source.file not in self._uploads:
            file = File.objects.visible_to(self.user).filter(pk=source.file).first()
            if file is None:
                raise refuse("file", f"You have no file {source.file}.", "unknown_file")
            self._uploads[source.file] = file
        return self._uploads[source.file]

    def _check_url(self, text: str) -> str:
        try:
            url = urls.parse_url(text)
            if url.host not in self._hosts:
                self._hosts.add(url.host)
                with suppress(urls.Unreachable):  # the download checks again, and says so
                    urls.addresses_of(url)
        except urls.Forbidden as error:
            raise refuse("url", str(error), "forbidden_url") from None
        return PurePosixPath(url.path).name

    def attach(self, entry: TaskInput, spec: Package, file: File) -> None:
        """Give an input its file, and the working copy that the program will read."""
        slot = spec.inputs.get(entry.slot, _EXTRA_FILE)
        if slot.format == "text" and file.form == Form.BINARY:
            raise refuse("", f"{file.name} is not plain text. Save it as UTF-8 text.", "not_text")
        if slot.format == "text" and file.size == 0:
            raise refuse("", f"{file.name} is empty.", "empty")
        if slot.sizes and file.size > sizing.READ_BYTES:
            raise refuse("", f"This input has at most {sizing.READ_BYTES >> 20} MB.", "too_large")
        entry.file = entry.working = file
        if file.form == Form.WINDOWS_TEXT and slot.format != "binary":
            if file.sha256 not in self._cleaned:
                self._cleaned[file.sha256] = files.with_unix_lines(file)
            entry.working = self._cleaned[file.sha256]

    def measure(self, task: Task, spec: Package, entries: Sequence[TaskInput]) -> None:
        """Set `task.sizing` from its inputs."""
        if not entries and not spec.max_cores:
            return
        wanted = sizing.slots_to_read(spec)
        read = {e.slot: e.working for e in entries if e.slot in wanted and e.working}
        key = (task.definition_id, *((slot, file.sha256) for slot, file in read.items()))
        if key not in self._sizings:
            contents = {slot: files.head_of(file, sizing.READ_BYTES) for slot, file in read.items()}
            try:
                self._sizings[key] = (
                    sizing.requested(spec, contents),
                    sizing.features(spec, contents),
                )
            except TimeoutError:
                raise refuse("inputs", "The package's patterns took too long on it.") from None
        asked, features = self._sizings[key]
        features = features | {"input_bytes": sum(e.working.size for e in entries if e.working)}
        task.sizing = {**asked, "features": features}
        values = values_of(task, spec, entries) | features
        sizing.check_inputs(spec, values)
        if cap := sizing.core_cap(spec, values):
            task.sizing["core_cap"] = cap
            if (least := max(task.min_cores or 1, task.nodes or 1)) > cap:
                message = f"{spec.name} can use at most {cap} on this input, not {least}."
                raise refuse("cores", message, "too_many_cores")


def values_of(task: Task, spec: Package, entries: Sequence[TaskInput]) -> dict[str, Any]:
    slots = {entry.slot: entry.path for entry in entries if entry.slot}
    return commands.request_values(spec, task.method, task.params, slots)


def save_files(entries: Sequence[TaskInput]) -> None:
    """Store the rows of the new files that these inputs use."""
    new = {id(f): f for entry in entries for f in (entry.file, entry.working) if f and not f.pk}
    insert_rows(new.values())
    for entry in entries:
        entry.file, entry.working = entry.file, entry.working  # now that they have ids


def _check_apart(all_paths: list[str]) -> None:
    seen: set[str] = set()
    folders = {str(parent) for path in all_paths for parent in PurePosixPath(path).parents}
    for path in all_paths:
        if path in seen or path in folders:
            message = f"Two of its files need the name {path!r}. Rename one with `as`."
            raise refuse("inputs", message, "name_clash")
        seen.add(path)
