"""The files that an attempt starts with: chosen when it is planned, and sent in its offer."""

import base64
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from providers.runner.folder import WORK
from providers.runner.protocol import INLINE_BYTES, PROGRAM, Input, Offer
from scheduler.catalog import paths, placeholders, sizing
from scheduler.catalog.templates import Values, render
from scheduler.models import Attempt, File, Task, TaskInput
from scheduler.models.packages import digest_of
from scheduler.problems import Refused
from scheduler.storage import files


class Staging:
    def __init__(self, task: Task, inputs: list[TaskInput]) -> None:
        self.task, self.inputs = task, inputs
        self.copies: dict[str, File] = {}
        self.given: list[str] = []  # these are no outputs while they stay untouched
        self.edits: list[dict[str, str]] = []  # the lines that were changed
        self.restarts = task.checkpoint is not None
        self._run = task.program and (
            task.program_run or paths.plain(PurePosixPath(task.program.name).name)
        )
        self.program = f"{PROGRAM}/{self._run}" if self._run else ""

    def make(self, values: Values) -> None:
        task = self.task
        for entry in self.inputs:
            self.copies[entry.path] = self._working_copy(entry, values)
        for path, template in task.spec.files.items():
            self.copies[path] = files.store([render(template, values).encode()], path)
        # What the earlier attempt left is this one's output too, touched or not.
        left = File.objects.filter(attempt=task.checkpoint) if self.restarts else ()
        carried = {f.name.removeprefix(WORK): f for f in left if f.name.startswith(WORK)}
        self.given = [path for path in self.copies if path not in carried]
        self.given += (f"{folder}/" for entry in self.inputs for folder in entry.folders)
        self.copies |= carried
        for file in self.copies.values():
            if file.pk is None:
                file.save()

    def _working_copy(self, entry: TaskInput, values: Values) -> File:
        assert entry.working
        slot = self.task.spec.inputs.get(entry.slot)
        if not (entry.fill or (slot and slot.sizes)):
            return entry.working
        content = original = files.head_of(entry.working, sizing.READ_BYTES)
        changes = []
        if entry.fill:
            try:
                content = placeholders.fill_file(original, self.task.variables)
                changes += placeholders.edits(original, self.task.variables)
            except Refused as refused:
                raise ValueError(f"{entry.path}: {refused}".rstrip(".")) from None
        if slot and slot.sizes:
            content, resized = sizing.rewrite(slot, content, values)
            changes += resized
        self.edits += ({"file": entry.path, **change} for change in changes)
        return entry.working if content == original else files.store([content], entry.path)

    @property
    def inline(self) -> bool:
        """Whether they can all travel inside the offer."""
        unpacked = self.program or any(entry.folders for entry in self.inputs)
        return not unpacked and sum(file.size for file in self.copies.values()) <= INLINE_BYTES

    def entries(self) -> list[dict[str, Any]]:
        zips = {entry.path for entry in self.inputs if entry.folders}
        made = [
            _entry(path, file) | ({"zipped": True} if path in zips else {})
            for path, file in self.copies.items()
        ]
        if (program := self.task.program) and self._run:
            zipped = bool(self.task.program_run)
            folder = f"{program.sha256}-{'zip' if zipped else digest_of(self._run)[:8]}"
            made.append(_entry(self._run, program) | {"zipped": zipped, "program": folder})
        return made


def _entry(path: str, file: File) -> dict[str, Any]:
    return {"path": path, "file": file.pk, "sha256": file.sha256}


def offers(attempts: Sequence[Attempt]) -> list[Offer]:
    """Attempts have their ids in the planner's order, so that breaks ties of rank."""
    ids = {entry["file"] for attempt in attempts for entry in attempt.launch["inputs"]}
    stored = File.objects.in_bulk(ids) if ids else {}
    made: list[Any] = []
    for attempt in attempts:
        launch = attempt.launch
        offer = {key: launch.get(key) for key in Offer.__annotations__}
        inputs = [_input(each, stored[each["file"]], launch["inline"]) for each in launch["inputs"]]
        rank = [*launch["rank"], attempt.pk]
        made.append(offer | {"name": attempt.name, "inputs": inputs, "rank": rank})
    return made


def _input(entry: dict[str, Any], file: File, inline: bool) -> Input:
    own: Any = {key: entry[key] for key in ("path", "zipped", "program") if key in entry}
    made: Input = own
    if inline and file.data is not None:
        made["data"] = base64.b64encode(file.data).decode()
    else:
        made["source"] = str(files.on_disk(file))
    return made
