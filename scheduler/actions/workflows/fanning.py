"""What a step with `each` has a task for: tasks, files or frames of an earlier step."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

from django.db.models import QuerySet

from providers.runner.folder import LOGS
from scheduler.actions.workflows.maker import NEW_FILE, with_values
from scheduler.actions.workflows.request import Each
from scheduler.models import File, State, Step, Task
from scheduler.problems import Refused, refuse
from scheduler.storage import files
from scheduler.storage.gathering import fitting, written_by
from scheduler.sweeps import frames
from scheduler.sweeps.axes import Axis

MOST_XYZ_BYTES = 1 << 30
_READ = ("name", "index", "params")


@dataclass(frozen=True)
class Item:
    origin: Task
    label: str
    file: File | None = None


def items(step: Step, each: Each, most: int) -> list[Item]:
    """Refuses if there are none."""
    tasks = Task.objects.filter(step=step.source_id).order_by("id")
    tasks = tasks if each.paired else tasks.filter(state=State.COMPLETED)
    chosen = _best_tasks(tasks, each) if each.by else tasks.only(*_READ).iterator()
    if each.frames:
        found = _frames(list(chosen), each)
    elif each.files:
        found = (
            Item(task, _label(task, each, PurePosixPath(path).stem), file)
            for task, path, file in _files(list(chosen), each.files)
        )
    else:
        found = (Item(task, _label(task, each)) for task in chosen)
    if not (made := list(islice(found, most))):
        what = f"a file that fits {each.path!r}" if each.path else f"the result {each.by}"
        raise refuse("", f"No completed task of {each.task} has {what}.")
    return made


def _best_tasks(tasks: QuerySet[Task], each: Each) -> list[Task]:
    by, rows = each.by or "", tasks.only(*_READ, "results").iterator()
    having = (task for task in rows if task.results.get(by) is not None)
    choose = heapq.nlargest if each.highest else heapq.nsmallest
    return choose(each.best or 1, having, key=lambda task: task.results[by])


def _files(tasks: list[Task], pattern: str) -> Iterator[tuple[Task, str, File]]:
    for task, written in written_by(tasks):
        for path in fitting(written, [pattern]):
            if path not in LOGS or path == pattern.removeprefix("./"):
                yield task, path, written[path]


def _frames(tasks: list[Task], each: Each) -> Iterator[Item]:
    def split() -> Iterator[tuple[Task, str, frames.Frame]]:
        for task, path, file in _files(tasks, each.frames or ""):
            try:
                if file.size > MOST_XYZ_BYTES:
                    raise refuse("", f"It has more than {MOST_XYZ_BYTES >> 30} GB.")
                with files.open_stored(file) as stream:
                    yield from ((task, path, frame) for frame in frames.split(stream))
            except Refused as refused:
                raise refuse("", f"{path} of {task} cannot be split. {refused}") from None

    found = split()
    if each.best and not each.by:
        choose = heapq.nlargest if each.highest else heapq.nsmallest
        found = iter(choose(each.best, found, key=lambda entry: entry[2].energy))
    for task, path, frame in found:
        stem = f"{PurePosixPath(path).stem}-{frame.number}"
        yield Item(task, _label(task, each, stem), files.store([frame.content], f"{stem}.xyz"))


def _label(task: Task, each: Each, own: str = "") -> str:
    inherited = task.name.removeprefix(f"{each.task} ") if task.index else ""
    return f"{inherited} {own}".strip()


def axis(found: list[Item], step: Step, each: Each) -> Axis:
    """The files must have been saved."""
    made: Axis = {"columns": {}, "field": "each", "lines": []}
    made["columns"]["origin"] = [item.origin.index for item in found]
    made["columns"]["label"] = [item.label for item in found]
    own = {key for axis in step.axes for key in axis["columns"]}
    for name in (name for name in step.swept if f"params.{name}" not in own):
        made["columns"][f"params.{name}"] = [_inherited(step, item.origin, name) for item in found]
    if each.path:
        made["columns"][f"inputs.{each.input}" if each.input else NEW_FILE] = [
            {"file": item.file.pk, "as": each.rename, "fill": False} for item in found if item.file
        ]
    return made


def _inherited(step: Step, origin: Task, name: str) -> Any:
    value = origin.params.get(name)
    try:
        return None if value is None else with_values(step.definition.spec, {name: value})[name]
    except Refused as refused:
        raise refuse(
            "", f"It takes {name} from {origin}, unless it has its own. {refused}"
        ) from None
