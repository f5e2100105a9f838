"""What a task takes from earlier steps once its turn has come: results, and files."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath
from typing import Any

from scheduler.actions.inputs import Inputs, check_apart, path_in
from scheduler.actions.request import MOST_FILES, Source
from scheduler.actions.workflows import archive, table
from scheduler.actions.workflows.maker import filled, templates_of, with_values
from scheduler.actions.workflows.request import Result, StepRequest
from scheduler.catalog import placeholders, sizing
from scheduler.models import File, State, Step, Task, TaskInput
from scheduler.models.steps import HELD_BACK
from scheduler.problems import parse, refuse, within
from scheduler.storage import files
from scheduler.storage.gathering import fitting, written_by, zipped

SMALL_BYTES = 256 << 10  # gathered files up to this size travel as one zip


@dataclass(frozen=True)
class Taken:
    params: dict[str, Any]
    sizing: dict[str, Any]
    inputs: list[TaskInput]
    checkpoint: int | None  # one that was made from other inputs must not be used
    approved: bool


class Taker:
    """For the tasks of one step. It stores no row."""

    def __init__(self, step: Step) -> None:
        self.step, self.request = step, parse(StepRequest, step.request)
        self.inputs = Inputs(step.workflow.owner)
        steps = Step.objects.filter(workflow=step.workflow_id).only("name", "numbered", "source")
        self._step = cache(lambda **key: steps.get(**key))
        self._task = cache(_task_of)
        self._written = cache(lambda task: next(written_by([task]))[1])
        self._gathered: dict[object, list[TaskInput]] = {}

    def take(self, task: Task) -> Taken:
        """Refuses if something is missing, or does not fit."""
        spec, request, before = task.spec, self.request, dict(task.params)
        self._check_origin(task)
        approved = task.approved and not self._has_newer_results(task)
        if request.results and not approved:  # else a person has seen, or changed, them
            given = {name: self._result(task, each) for name, each in request.results.items()}
            task.params |= with_values(spec, given)
            task.params |= filled(spec, templates_of(request, self.step.swept, spec), task)
        stored = list(task.inputs.select_related("file", "working"))
        own = [entry for entry in stored if not entry.taken]
        taken: list[TaskInput] = []
        for (kind, key), source in request.taken:
            with within(kind, key):
                taken += self._files(task, source, str(key) if kind == "inputs" else "")
        if self.step.final:
            there = {entry.path for entry in (*own, *taken)}
            taken += (entry for entry in self._all() if entry.path not in there)
        if len(taken) > MOST_FILES:
            cure = "Name fewer with `collect` or `path`."
            raise refuse("", f"It would gather more than {MOST_FILES:,} large files. {cure}")
        check_apart(spec, [*own, *taken])
        self.inputs.measure(task, spec, [*own, *taken])
        same = task.params == before and _contents(stored) == _contents([*own, *taken])
        entries = [entry.copy(task_id=task.pk) for entry in taken]
        return Taken(task.params, task.sizing, entries, task.checkpoint if same else None, approved)

    def _check_origin(self, task: Task) -> None:
        if self.step.fanned_at and self.request.each:
            origin = self._earlier(task, self.request.each.task)
            if origin and origin.finished_at and origin.finished_at > self.step.fanned_at:
                cure = "Submit the workflow again to fan out over the new ones."
                raise refuse("", f"Its file is from an earlier run of {origin}. {cure}")

    def _has_newer_results(self, task: Task) -> bool:
        """Than those with which it was last started."""
        sources = (self._earlier(task, each.task) for each in self.request.results.values())
        ends = [each.finished_at for each in sources if each and each.finished_at]
        return bool(ends) and not task.events.filter(state=State.QUEUED, at__gte=max(ends)).exists()

    def _earlier(self, task: Task, name: str) -> Task | None:
        """The task that a name means to this one. None for all of a step."""
        step = self.step
        while step.source_id:
            step = self._step(pk=step.source_id)
            task = self._task(step.pk, task.origin)
            if step.name == name:
                # It has waited only for its origin, and that for the tasks further up.
                if not (task.ended or task.reason_code == HELD_BACK):
                    raise refuse("", f"{task} is being run again. Retry this when that has ended.")
                return task
        step = self._step(name=name)
        return None if step.numbered else self._task(step.pk, None)

    def _result(self, task: Task, wanted: Result) -> Any:
        earlier = self._earlier(task, wanted.task)
        assert earlier
        if wanted.result not in earlier.results:
            raise refuse("", f"{earlier} has no result {wanted.result!r}.")
        return earlier.results[wanted.result]

    def _files(self, task: Task, source: Source, slot: str) -> list[TaskInput]:
        name, pattern = source.task or "", source.path or ""
        earlier = self._earlier(task, name)
        if earlier is None:
            if source not in self._gathered:
                tasks = Task.objects.filter(step=self._step(name=name))
                self._gathered[source] = _packed(archive.tree(tasks, [pattern], source.rename))
            if not self._gathered[source] and not self.step.after_failures:
                raise refuse("", f"No task of {name} has a file that fits {pattern!r}.")
            return self._gathered[source]
        written = self._written(earlier)
        found = {path: written[path] for path in fitting(written, [pattern])}
        found = found or self._inputs_of(earlier, pattern)
        if not found and (slot or not self.step.after_failures):
            has = ", ".join(fitting(written, ["*"])[:12])
            raise refuse("", f"{earlier} has no file {pattern!r}. It has: {has}.")
        if slot and len(found) > 1:
            raise refuse(
                "", f"Several files of {earlier} fit {pattern!r}: {', '.join(found)[:300]}."
            )
        entries = []
        for path, file in found.items():
            if slot or not any(mark in pattern for mark in "*?["):
                path = source.rename or (PurePosixPath(path).name if slot else path)
            elif source.rename:
                path = f"{source.rename}/{path}"
            entries.append(_entry(path_in(task.spec, slot, path), file, slot))
            # A large one is not copied for its line ends: this may hold the write lock.
            if slot and (file.size <= sizing.READ_BYTES or task.spec.inputs[slot].sizes):
                self.inputs.attach(entries[-1], task.spec, file)
        return entries

    def _inputs_of(self, earlier: Task, name: str) -> dict[str, File]:
        """An input that a program has not changed is no output."""
        for entry in earlier.inputs.select_related("working"):
            if name in (entry.path, entry.slot) and entry.working:
                file = entry.working
                if entry.fill:
                    content = files.head_of(file, file.size)
                    file = files.store([placeholders.fill_file(content, earlier.variables)], name)
                return {entry.path: file}
        return {}

    def _all(self) -> Iterator[TaskInput]:
        workflow, patterns = self.step.workflow, self.request.collect
        others = workflow.tasks.exclude(step=self.step)
        yield from _packed(archive.tree(others, ["*"] if patterns is None else patterns))
        for name, write in (("results.csv", table.as_csv), ("results.json", table.as_json)):
            yield _entry(name, files.store(write(workflow, with_final=False), name))


def _contents(entries: list[TaskInput]) -> dict[str, str]:
    return {entry.path: entry.file.sha256 for entry in entries if entry.file}


def _task_of(step: int, index: int | None) -> Task:
    return Task.objects.get(step=step, **({"index": index} if index else {}))


def _entry(path: str, file: File, slot: str = "") -> TaskInput:
    return TaskInput.new(slot=slot, path=path, file=file, working=file, taken=True)


def _packed(tree: Iterable[tuple[str, File]]) -> list[TaskInput]:
    large: list[TaskInput] = []
    folders: set[str] = set()

    def small() -> Iterator[tuple[str, File]]:
        for path, file in tree:
            if file.size > SMALL_BYTES:
                large.append(_entry(path, file))
            else:
                folders.add(path.partition("/")[0])
                yield path, file

    file = files.store(zipped(small()), "gathered.zip")
    bundle = _entry(f"gathered-{file.sha256[:8]}.zip", file)
    bundle.folders = sorted(folders)
    return [bundle, *large] if folders else large
