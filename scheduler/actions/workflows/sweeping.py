"""From a step's `over`, `zip` and `table` to its axes, with each value checked."""

import math
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import Any

from scheduler.actions.inputs import Inputs
from scheduler.actions.request import Sent, Source
from scheduler.actions.submit import check_size
from scheduler.actions.workflows.request import MOST_TASKS, StepRequest, Sweep, Table
from scheduler.catalog import placeholders
from scheduler.catalog.package import Package
from scheduler.catalog.templates import as_text
from scheduler.problems import Refused, check_storable, parse, refuse, unknown, within
from scheduler.sheets.reading import read_table
from scheduler.storage import files
from scheduler.sweeps import axes, ranges
from scheduler.sweeps.axes import Axis

MOST_TABLE_BYTES = 64 << 20
_TEXT, _WHOLE = {"type": "string"}, {"type": "integer"}
_LABEL = {"type": ["integer", "number", "string"], "format": "date"}
_FIELDS = {"name": _TEXT, "method": _TEXT, "wall_time": {"type": "number"}}
_FIELDS |= dict.fromkeys(["cores", "memory_mb", "gpus"], _WHOLE)


def too_many(size: int) -> Refused:
    words = f"That makes {size:,} tasks or more, and a workflow has at most {MOST_TASKS:,}."
    return refuse("", words, "too_many")


def placeholders_of(request: StepRequest, inputs: Inputs) -> set[str]:
    """The names in its own inputs and parameters."""
    names = placeholders.names_in([request.name, *request.params.values()])
    for place, source in request.sources:
        with within(*place):
            names |= inputs.placeholders_in([source], True)
    return names


class Sweeper:
    def __init__(self, request: StepRequest, spec: Package, inputs: Inputs) -> None:
        self.request, self.spec, self.inputs = request, spec, inputs
        self.free = placeholders_of(request, inputs)  # and labels, and those of swept files

    def axes(self, sweep: Sweep, room: int) -> list[Axis]:
        """Nothing is listed before it is known to make at most `room` tasks."""
        groups = [("over", {name: given}) for name, given in sweep.over.items()]
        groups += [("zip", sweep.zip)] if sweep.zip else []
        size = math.prod(self._length(field, group) for field, group in groups)
        if size > room:
            raise too_many(size + MOST_TASKS - room)
        self._read_swept_files(sweep)
        made = [self._table(sweep.table, room // size)] if sweep.table else []
        for field, group in groups:
            columns: dict[str, list[Any]] = {}
            for name, given in group.items():
                with within(field, name):
                    key = self._key(name)
                    if key in columns or any(key in axis["columns"] for axis in made):
                        raise refuse("", f"{name} is varied twice.")
                    columns[key] = self._values(key, given)
            made.append({"columns": columns, "field": field, "lines": []})
        for axis in made:
            self._check(axis, sweep.table.labels if sweep.table else ())
            axis["field"] = f"sweep.{axis['field']}"
        return made

    def _length(self, field: str, group: dict[str, Any]) -> int:
        lengths = {}
        for name, given in group.items():
            with within(field, name):
                if not given or not isinstance(given, str | list):
                    raise refuse("", "Give a list of values, or a range such as 1-100.")
                lengths[name] = (
                    len(given) if isinstance(given, list) else ranges.size_of(ranges.parse(given))
                )
        if len(set(lengths.values())) > 1:
            each = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
            raise refuse(field, f"These must have the same number of values: {each}.")
        return max(lengths.values())

    def _read_swept_files(self, sweep: Sweep) -> None:
        sources: dict[tuple[object, ...], Source] = {}
        slots = {f"{prefix}{s}".casefold() for s in self.spec.inputs for prefix in ("", "inputs.")}
        for field in ("over", "zip"):
            for name, given in getattr(sweep, field).items():
                if name.strip().casefold() in slots and name.strip() not in self.spec.params:
                    for index, value in enumerate(given if isinstance(given, list) else [given]):
                        with within(field, name, index):
                            source = sources[field, name, index] = parse(Source, value)
                            if source.task:
                                raise refuse("", "For files of an earlier step, use `each`.")
        for index, source in enumerate(sweep.table.files if sweep.table else ()):
            sources["table", "files", index] = source
        self.inputs.read_ahead(each.file for each in sources.values() if each.file is not None)
        for place, source in sources.items():
            with within(*place):
                self.free |= self.inputs.placeholders_in([source], True)

    def _targets(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """All that can be varied: its name, its key and its schema. The first of a name wins."""
        yield from ((name, f"params.{name}", each) for name, each in self.spec.params.items())
        yield from ((name, f"inputs.{name}", _TEXT) for name in self.spec.inputs)
        yield from ((name, name, schema) for name, schema in _FIELDS.items())
        yield from ((name, f"params.{name}", {}) for name in sorted(self.free))

    def _key(self, name: str) -> str:
        targets = list(self._targets())
        for spelling in (str, str.casefold):
            for known, key, _ in targets:
                if spelling(name.strip()) in (spelling(known), spelling(key)):
                    return key
        words = unknown("parameter, input or placeholder", name, (each[0] for each in targets))
        raise refuse("", words, "unknown_parameter")

    def _values(self, key: str, given: str | list[Any]) -> list[Any]:
        if isinstance(given, list):
            return list(given)
        numbers = ranges.values_of(ranges.parse(given))
        kind = next(schema for _, own, schema in self._targets() if own == key).get(
            "type", "number"
        )
        is_text = "string" in kind and "number" not in kind and "integer" not in kind
        return list(map(as_text, numbers)) if is_text else list(numbers)

    def _table(self, table: Table, most_rows: int) -> Axis:
        labels = set(table.labels) - self.free - self.spec.params.keys()
        self.free |= labels
        targets = {name: (key, schema) for name, key, schema in reversed(list(self._targets()))}
        with within("table"):
            file = self.inputs.file(table)
            if file.size > MOST_TABLE_BYTES:
                raise refuse("", f"A table has at most {MOST_TABLE_BYTES >> 20} MB.", "too_large")
            schemas = {name: schema for name, (_, schema) in targets.items()}
            schemas |= {name: _LABEL for name in labels if targets[name][0] == f"params.{name}"}
            read = read_table(files.head_of(file, file.size), schemas, table.sheet, most_rows)
        columns = {targets[name][0]: cells for name, cells in read.columns.items()}
        axis: Axis = {"columns": columns, "field": "table", "lines": read.lines}
        for key, cells in columns.items():
            named = self._by_name(table.files) if key.startswith("inputs.") else None
            for position, cell in enumerate(cells):
                if isinstance(cell, str | list | dict):
                    check_storable(cell, axes.place(axis, key, position))
                if named is not None and cell is not None:
                    with within(axes.place(axis, key, position)):
                        cells[position] = _named_file(cell, named)
        return axis

    def _by_name(self, sources: Collection[Sent]) -> dict[str, list[tuple[str, Any]]]:
        named: dict[str, list[tuple[str, Any]]] = {}
        for source in sources:
            name = source.rename or source.name or self.inputs.file(source).name
            given = source.model_dump(by_alias=True, exclude_none=True)
            named.setdefault(PurePosixPath(name).name.casefold(), []).append((name, given))
        return named

    def _check(self, axis: Axis, labels: Collection[str]) -> None:
        for key, values in axis["columns"].items():
            kind, _, name = key.partition(".")
            if kind != "params":
                continue  # a task is drafted for each of these
            schema, own = self.spec.params.get(name, {}), self.request.params.get(name)
            fallback = schema.get("default") if own is None else own
            optional = "default" in schema or (name in labels and name not in self.spec.params)
            for position, cell in enumerate(values):
                value = fallback if cell is None else cell
                try:
                    if isinstance(cell, str | list | dict):
                        check_size(axes.place(axis, key, position), cell)
                    if value is not None:
                        values[position] = self.spec.parameters.checked(name, value)
                    elif not optional:
                        raise ValueError(f"{name} has no default, so it needs a value here.")
                except ValueError as error:
                    raise refuse(axes.place(axis, key, position), str(error)) from None


def _named_file(cell: str, named: dict[str, list[tuple[str, Any]]]) -> Any:
    path = PurePosixPath(cell.replace("\\", "/"))
    found = named.get(path.name.casefold(), [])
    exact = [each for each in found if each[0] == str(path)]
    if len(exact or found) > 1:
        raise refuse("", f"Several of the table's `files` are called {path.name!r}.")
    if not found:
        cure = "" if named else " Send the files that it names as the table's `files`."
        raise refuse("", unknown("file", path.name, list(named)[:2000]) + cure, "unknown_file")
    return (exact or found)[0][1]
