"""A workflow's parameters, results and times, with a row for each task. It is streamed."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from django.conf import settings
from django.db.models import F, QuerySet
from django.utils import timezone

from scheduler.models import Attempt, Definition, Step, Task, TaskInput, TimeMeasurement, Workflow
from scheduler.models.measurements import PHASES, times_of
from scheduler.sheets import writing

BATCH = 2000
_UNREAD = ("outputs", "options", "tags", "metadata", "sizing", "failed_on")
_FIRST = ("task", "step", "index", "name", "from", "state", "package", "method")


def batches(tasks: QuerySet[Task]) -> Iterator[QuerySet[Task]]:
    """Step by step, with no cursor left open, which a slow reader would keep for long."""
    ids = list(tasks.order_by("step", "id").values_list("id", flat=True))
    for start in range(0, len(ids), BATCH):
        some = Task.objects.filter(pk__in=ids[start : start + BATCH])
        yield some.order_by("step", "id")


def rows(workflow: Workflow, with_final: bool = True) -> Iterator[dict[str, Any]]:
    steps = workflow.steps.only("name", "source", "final").in_bulk()
    for batch in batches(workflow.tasks.all()):
        tasks = list(batch.select_related("lane").defer(*_UNREAD))
        ids, now = [task.pk for task in tasks], timezone.now()
        inputs: dict[int, dict[str, str]] = defaultdict(dict)
        slots = TaskInput.objects.filter(task__in=ids).exclude(slot="")
        for id_, slot, path in slots.values_list("task", "slot", "path"):
            inputs[id_][slot] = path
        measured: dict[int, list[TimeMeasurement]] = defaultdict(list)
        for row in TimeMeasurement.objects.filter(task__in=ids):
            measured[row.task_id].append(row)
        latest = Attempt.objects.filter(task__in=ids, number=F("task__attempt_count"))
        ran = {id_: rest for id_, *rest in latest.values_list("task", "resource_name", "cores")}
        for task in tasks:
            step = steps[task.step_id]
            if with_final or not step.final:
                resource, cores = ran.get(task.pk, (None, None))
                source = steps[step.source_id].name if step.source_id else None
                yield {
                    "task": task.pk,
                    "step": step.name,
                    "index": task.index,
                    "name": task.name,
                    "from": f"{source} {task.origin}" if task.origin else source,
                    "state": task.state,
                    "reason": task.why[1],
                    "package": task.package,
                    "method": task.method,
                    "params": task.params,
                    "inputs": inputs.get(task.pk, {}),
                    "results": task.results,
                    "resource": resource,
                    "cores": cores,
                    "times": times_of(task, measured.get(task.pk, ()), now),
                }


class _Columns:
    """The names come from the steps, so the tasks are read only once."""

    def __init__(self, steps: QuerySet[Step]) -> None:
        self.params: dict[str, None] = {}
        self.inputs: dict[str, None] = {}
        units: dict[str, dict[str, None]] = defaultdict(dict)
        self.units: dict[str, dict[str, str]] = {}  # by step
        for step in steps.defer("axes").order_by("id").iterator():
            spec = Definition.spec_of(step.definition_id)
            self.params |= dict.fromkeys(
                [*step.swept, *step.request.get("params", ()), *spec.params]
            )
            self.inputs |= dict.fromkeys(spec.inputs)
            self.units[step.name] = {name: result.unit for name, result in spec.results.items()}
            for name, unit in self.units[step.name].items():
                units[name][unit] = None
        # An energy in eV must not stand in one column with one in Eh.
        self.results = [(name, unit) for name, own in units.items() for unit in own]

    def header(self) -> list[str]:
        taken = {*_FIRST, "resource", "cores", "reason"}
        named = [("params", name) for name in self.params] + [("inputs", n) for n in self.inputs]
        named += [("results", f"{name} ({unit})" if unit else name) for name, unit in self.results]
        middle = []
        for kind, name in named:
            middle.append(f"{kind}.{name}" if name in taken else name)
            taken.add(name)
        return [*_FIRST, *middle, "resource", "cores", *(f"{p} (s)" for p in PHASES), "reason"]

    def cells(self, row: dict[str, Any]) -> list[Any]:
        units, results = self.units[row["step"]], row["results"]
        return [
            *(row[name] for name in _FIRST),
            *map(row["params"].get, self.params),
            *map(row["inputs"].get, self.inputs),
            *(
                results.get(name) if units.get(name) == unit else None
                for name, unit in self.results
            ),
            *(row["resource"], row["cores"], *map(row["times"].get, PHASES), row["reason"]),
        ]


def _columns(workflow: Workflow, with_final: bool) -> _Columns:
    return _Columns(workflow.steps.all() if with_final else workflow.steps.filter(final=False))


def _flat(workflow: Workflow, with_final: bool) -> tuple[list[str], Iterator[Sequence[Any]]]:
    columns = _columns(workflow, with_final)
    return columns.header(), map(columns.cells, rows(workflow, with_final))


def as_csv(workflow: Workflow, with_final: bool = True) -> Iterator[bytes]:
    return writing.as_csv(*_flat(workflow, with_final))


def as_xlsx(workflow: Workflow, target: BinaryIO) -> None:
    writing.as_xlsx(*_flat(workflow, True), target, str(settings.FILE_UPLOAD_TEMP_DIR))


def as_json(workflow: Workflow, with_final: bool = True) -> Iterator[bytes]:
    units = _columns(workflow, with_final).units
    pending = [f'{{"units": {json.dumps(units)}, "next": null, "results": [']
    for number, row in enumerate(rows(workflow, with_final)):
        pending.append(",\n" * bool(number) + json.dumps(row))
        if len(pending) >= BATCH:
            yield "".join(pending).encode()
            pending = []
    yield "".join([*pending, "]}\n"]).encode()
