"""A task's input files: where they come from, where they go, and what they say about its size."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from providers.runner.protocol import PROGRAM
from scheduler.actions.request import Source, TaskRequest
from scheduler.catalog import commands, paths, placeholders, sizing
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
        self._placeholders: dict[str, set[str]] = {}
        self._hosts: set[str] = set()
        self._sizings: dict[tuple[Any, ...], tuple[dict[str, int], dict[str, float | str]]] = {}

    def resolve(
        self,
        spec: Package,
        request: TaskRequest,
        need_all: bool,
        known: Collection[str],
        fill: bool,
    ) -> list[TaskInput]:
        """Without what earlier steps give. `known` has the names that placeholders may have."""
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
        for (field, key), source in request.sources:
            if source.task is None:
                with within(field, key):
                    entry = self._input(spec, str(key) if field == "inputs" else "", source)
                    names = self.placeholders_in([source], fill)
                    cure = " If the braces are not for jobferry, give the input `fill: false`."
                    entry.fill = placeholders.is_template(names, known, cure)
                    found.append(entry)
        check_apart(spec, found)
        return found

    def placeholders_in(self, sources: Iterable[Source], fill: bool) -> set[str]:
        """`fill` holds for sources that do not say."""
        names: set[str] = set()
        for source in sources:
            if (fill if source.fill is None else source.fill) and not (source.url or source.task):
                file = self.file(source)
                if file.sha256 not in self._placeholders:
                    text = file.form != Form.BINARY and file.size <= sizing.READ_BYTES
                    content = files.head_of(file, sizing.READ_BYTES) if text else b""
                    self._placeholders[file.sha256] = placeholders.names_in(content)
                names |= self._placeholders[file.sha256]
        return names

    def _input(self, spec: Package, name: str, source: Source) -> TaskInput:
        entry = TaskInput.new(slot=name)
        own_name = source.rename or source.name
        if source.url is not None:
            entry.url = source.url
            url_name = self._check_url(source.url)
            own_name = own_name or url_name or name
        else:
            file = self.file(source)
            self.attach(entry, spec, file)
            own_name = own_name or (PurePosixPath(file.name).name if file.attempt_id else file.name)
        entry.path = path_in(spec, name, own_name)
        return entry

    def read_ahead(self, ids: Iterable[int]) -> None:
        self._uploads |= File.objects.visible_to(self.user).in_bulk(set(ids) - self._uploads.keys())

    def file(self, source: Source) -> File:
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
        filled = [entry.slot for entry in entries if entry.fill and entry.slot in read]
        if filled or key not in self._sizings:
            contents = {slot: files.head_of(file, sizing.READ_BYTES) for slot, file in read.items()}
            for slot in filled:
                contents[slot] = placeholders.fill_file(contents[slot], task.variables)
            key = () if filled else key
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


def path_in(spec: Package, slot_name: str, own_name: str) -> str:
    slot = spec.inputs.get(slot_name, _EXTRA_FILE)
    try:
        path = paths.check_relative(slot.rename or own_name)
    except ValueError as error:
        raise refuse("as", f"{error}. Give it another name with `as`.") from None
    return paths.plain(path) if slot.plain_name else path


def values_of(task: Task, spec: Package, entries: Sequence[TaskInput]) -> dict[str, Any]:
    slots = {entry.slot: entry.path for entry in entries if entry.slot}
    return commands.request_values(spec, task.method, task.params, slots)


def save_files(entries: Sequence[TaskInput]) -> None:
    """Store the rows of the new files that these inputs use."""
    new = {id(f): f for entry in entries for f in (entry.file, entry.working) if f and not f.pk}
    insert_rows(new.values())
    for entry in entries:
        entry.file, entry.working = entry.file, entry.working  # now that they have ids


def check_apart(spec: Package, entries: Sequence[TaskInput]) -> None:
    all_paths = [*(entry.path for entry in entries if not entry.folders), *spec.files]
    seen: set[str] = {PROGRAM}
    folders = {str(up) for path in all_paths if "/" in path for up in PurePosixPath(path).parents}
    folders.update(name for entry in entries for name in entry.folders)
    for path in all_paths:
        if path in seen or path in folders:
            message = f"Two of its files need the name {path!r}. Rename one with `as`."
            raise refuse("inputs", message, "name_clash")
        seen.add(path)
