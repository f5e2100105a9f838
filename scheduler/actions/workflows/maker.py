"""Drafts the tasks of a step. Those that differ only in parameters are copies of one draft."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from scheduler.actions import lanes
from scheduler.actions.submit import Draft, InStep, Submission, check_size
from scheduler.actions.workflows.request import StepRequest
from scheduler.catalog import placeholders
from scheduler.catalog.package import Package
from scheduler.models import Step, Task
from scheduler.problems import Refused, parse, refuse, within
from scheduler.sweeps import axes
from scheduler.sweeps.axes import Axis, Row

MOST_MODELS = 1000
OWN = ("name", "label", "origin")  # cells that change nothing else of a task
NEW_FILE = "files."  # the key of a file that goes beside the inputs


def templates_of(request: StepRequest, swept: Sequence[str], spec: Package) -> dict[str, Any]:
    """The parameters that have placeholders."""
    known = {"name", "method", "index", "count", *spec.params, *request.params, *swept}
    found = {}
    for name, value in request.params.items():
        with within("params", name):
            if name not in swept and placeholders.is_template(placeholders.names_in(value), known):
                found[name] = value
    for name, value in found.items():
        for other in sorted(placeholders.names_in(value) & found.keys()):
            raise refuse(f"params.{name}", f"{other} has placeholders itself. Write it out here.")
    return found


def filled(spec: Package, templates: dict[str, Any], task: Task) -> dict[str, Any]:
    variables = task.variables
    values = {}
    for name, template in templates.items():
        if spec.parameters.is_words(name, template):  # each value stays within its one word
            with_values(spec, {name: template})
            values[name] = shlex.join(
                placeholders.fill(shlex.split(placeholders.tight(template)), variables)
            )
        else:
            values[name] = placeholders.fill(template, variables)
    return with_values(spec, values)


def with_values(spec: Package, values: dict[str, Any]) -> dict[str, Any]:
    """Parameters that are known only now, checked."""
    for name, value in values.items():
        check_size(f"params.{name}", value)
        try:
            values[name] = spec.parameters.checked(name, value)
        except ValueError as error:
            raise refuse(f"params.{name}", str(error)) from None
    return values


class Maker:
    def __init__(self, submission: Submission, step: Step, request: StepRequest) -> None:
        self.submission, self.step, self.request = submission, step, request
        self.spec, self.axes = step.definition.spec, step.axes
        self.templates = templates_of(request, step.swept, self.spec)
        extras = {*request.params, *step.swept} - self.spec.params.keys()
        free = {*extras, *request.results, *self.templates, *step.swept}
        self.in_step = InStep(step.definition, free, pending=True)
        self.pending = step.refers or (step.size is None)
        self.tested = bool(lanes.tested_facts(submission.site, self.spec.name))
        self._models: dict[str, Draft] = {}

    def varies(self) -> bool:
        """Whether one row could be refused though another is not."""
        keys = {key for axis in self.axes for key in axis["columns"]}
        if self.templates or self.tested or any(not k.startswith("params.") for k in keys):
            return True
        return self._is_measured(self.draft(1))

    def _is_measured(self, model: Draft) -> bool:
        """Whether its size can depend on its parameters."""
        spec = self.spec
        return bool(spec.max_cores or spec.bad_inputs or any(e.fill for e in model.inputs))

    def read_ahead(self, numbers: range) -> None:
        """Load the files of these tasks in one query."""
        keys = [k for a in self.axes for k in a["columns"] if k.startswith(("inputs.", NEW_FILE))]
        rows = (axes.row(self.axes, index) for index in numbers if keys)
        ids = (row[key].get("file") for row in rows for key in keys if key in row)
        self.submission.inputs.read_ahead(each for each in ids if type(each) is int)

    def draft(self, index: int, checked: bool = False) -> Draft:
        """`checked`: refuse it unless some resource can run it."""
        try:
            draft = self._draft(index, axes.row(self.axes, index))
            if checked:
                self.submission.check_possible(draft.demand)
        except Refused as refused:
            raise _in_row(refused, self.axes, index) from None
        return draft

    def _draft(self, index: int, row: Row) -> Draft:
        step, params, shape = self.step, {}, {}
        for key, value in row.items():
            if key.startswith("params."):
                params[key[7:]] = value
            elif key not in OWN:
                shape[key] = value
        model = self._models.get(key := repr(shape))
        if is_new := model is None:
            if len(self._models) >= MOST_MODELS:
                self._models.clear()
            model = self._models[key] = self._model(shape)
        assert model
        task = model.task.copy(params=model.task.params | params, origin=row.get("origin"))
        if step.numbered:
            task.index, task.count = index, step.size
        task.name = self._name(row, task.variables if "{{" in task.name else None, model, index)
        if self.templates and not self.request.results:
            task.params |= filled(self.spec, self.templates, task)
        inputs, demand = [entry.copy() for entry in model.inputs], model.demand
        measured = not self.pending and (is_new or self._is_measured(model))
        if measured:
            self.submission.inputs.measure(task, self.spec, inputs)
        if measured or self.tested:
            demand = lanes.demand_of(task, self.spec, self.submission.site)
        if is_new:
            model.task.sizing = task.sizing
            self._models[key] = replace(model, demand=demand)
        return Draft(task, inputs, demand)

    def _model(self, shape: Row) -> Draft:
        request, data = self.request, {**self.step.request}
        if shape:
            data["inputs"] = dict(data.get("inputs", {}))
            for key, value in shape.items():
                kind, _, slot = key.partition(".")
                if key == NEW_FILE:
                    given = (each.model_dump(by_alias=True) for each in request.files)
                    data["files"] = [*given, value]
                elif kind == "inputs":
                    data["inputs"][slot] = value
                else:
                    data[key] = value
            request = parse(StepRequest, data)
        defaults = {n: self.spec.params.get(n, {}).get("default") for n in self.step.swept}
        params = defaults | request.params | dict.fromkeys(request.results)
        request = request.model_copy(update={"params": params, "version": self.step.version})
        return self.submission.drafted(request, self.step.size is not None, self.in_step)

    def _name(self, row: Row, variables: Row | None, model: Draft, index: int) -> str:
        step = self.step
        if "name" in row:
            if not isinstance(row["name"], str) or len(row["name"]) > 200:
                raise refuse("name", "A name is a text of at most 200 characters.")
            return row["name"]
        if variables is not None and step.name != model.task.name:
            return str(placeholders.fill(model.task.name, variables))[:200]
        if not step.numbered:
            return step.name
        slots = (entry for entry in model.inputs if f"inputs.{entry.slot}" in row and entry.file)
        stems = (PurePosixPath(entry.file.name).stem for entry in slots if entry.file)
        label = row.get("label") or next(stems, "")
        alone = label and len(self.axes) == 1
        return " ".join(filter(None, [step.name, label, "" if alone else str(index)]))[:200]


def _in_row(refused: Refused, own: Sequence[Axis], index: int) -> Refused:
    """Name the cell that a refusal is about, or else the row."""
    problem = refused.problems[0]
    places = list(zip(own, axes.positions(own, index), strict=True))
    for axis, position in places:
        for key in axis["columns"]:
            if f"{problem.field}.".startswith(f"{key}."):
                return Refused(replace(problem, field=axes.place(axis, key, position)))
    rows = [f"row {axis['lines'][position]}" for axis, position in places if axis["lines"]]
    if index == 1 and not rows:
        return refused
    where = f"In {rows[0]} of the table" if rows else f"In task {index}"
    return Refused(replace(problem, message=f"{where}: {problem.message}"))
