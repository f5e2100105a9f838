"""Reads a workflow's steps, and puts them in an order in which each follows those that it needs."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from scheduler.actions.workflows.request import (
    MOST_FAN_OUTS,
    MOST_STEPS,
    SHARED,
    StepRequest,
    WorkflowRequest,
)
from scheduler.problems import Refused, parse, refuse, unknown


@dataclass
class Entry:
    """A step of a request."""

    name: str
    field: str
    data: dict[str, Any]
    request: StepRequest
    final: bool = False
    after: Sequence[str] = ()
    gathers: bool = False

    @property
    def numbered(self) -> bool:
        return bool(self.request.sweep or self.request.each)


def folder_of(step: str) -> str:
    """Where a step's files are gathered."""
    return (
        re.sub(r"^\.|(?<=^results)\.|[/\\\x00-\x1f]", "_", step)
        .encode()[:200]
        .decode(errors="ignore")
    )


@contextmanager
def in_step(name: str, place: str) -> Iterator[None]:
    """Have a refusal name the step, and its field in the request."""
    try:
        yield
    except Refused as refused:
        problems = []
        for each in refused.problems:
            own = place == "sweep.task" and each.field.startswith("sweep")
            where = each.field if own else f"{place}.{each.field}".rstrip(".")
            step = f" (step {name!r})" if place.startswith("tasks") else ""
            problems.append(replace(each, field=where, message=each.message + step))
        raise Refused(*problems) from None


def read(workflow: WorkflowRequest) -> list[Entry]:
    entries: dict[str, Entry] = {}
    folders: set[str] = set()
    for entry in _entries(workflow):
        if (folder := folder_of(entry.name).casefold()) in folders:
            raise refuse(
                f"{entry.field}.name", f"Two steps are called {entry.name!r}.", "name_clash"
            )
        entries[entry.name] = entry
        folders.add(folder)
    for entry in entries.values():
        with in_step(entry.name, entry.field):
            entry.after = list(dict.fromkeys(_needed(entry, entries)))
    sorter = TopologicalSorter({name: entry.after for name, entry in entries.items()})
    try:
        order = [entries[name] for name in sorter.static_order()]
    except CycleError as error:
        cycle = error.args[1][::-1]
        chain = " after ".join(cycle if len(cycle) < 12 else [*cycle[:10], "…", cycle[-1]])
        words = f"These steps wait for each other in a cycle: {chain}."
        raise refuse(f"{entries[cycle[0]].field}.after", words, "cycle") from None
    for entry in order:
        with in_step(entry.name, entry.field):
            _place_references(entry, entries)
    return order


def _entries(workflow: WorkflowRequest) -> Iterator[Entry]:
    shared = {key: value for key in SHARED if (value := getattr(workflow, key)) is not None}
    given = [(f"step{n + 1}", f"tasks.{n}", data) for n, data in enumerate(workflow.tasks or [])]
    if len(given) > MOST_STEPS:
        words = f"A workflow has at most {MOST_STEPS:,} steps. Make like tasks a sweep."
        raise refuse("tasks", words, "too_many")
    if workflow.sweep is not None:
        sweep = dict(workflow.sweep)
        if not isinstance(task := sweep.pop("task", None), dict):
            raise refuse("sweep.task", "Give the task to vary.", "required")
        given.append(("sweep", "sweep.task", task | {"sweep": sweep}))
    if workflow.final is not None:
        given.append(("final", "final", workflow.final))
    for default, place, data in given:
        if not isinstance(data, dict):
            raise refuse(place, "Give a mapping of names to values.")
        own = str(data.get("name") or "")
        name = own if own and not (place == "sweep.task" and "{{" in own) else default
        # An own program would take the place of any package's, so only its own package gets it.
        runs_it = str(data.get("package")).lower() == "program" or place == "sweep.task"
        data = {k: v for k, v in shared.items() if runs_it or k != "program"} | {
            k: v for k, v in data.items() if v is not None
        }
        with in_step(name[:200], place):
            entry = Entry(name, place, data, parse(StepRequest, data), place == "final")
        yield entry


def _needed(entry: Entry, entries: dict[str, Entry]) -> Iterator[str]:
    request = entry.request
    named = [(f"after.{index}", name) for index, name in enumerate(request.after)]
    named += [(f"{a}.{b}.task", source.task or "") for (a, b), source in request.taken]
    named += [(f"params.{name}.task", result.task) for name, result in request.results.items()]
    named += [("each.task", request.each.task)] if request.each else []
    for place, name in named:
        if name not in entries:
            raise refuse(place, unknown("step", name, list(entries)[:2000]), "unknown_step")
        yield name
    if entry.final:
        yield from (name for name, other in entries.items() if not other.final)


def _place_references(entry: Entry, entries: dict[str, Entry]) -> None:
    """A step of many gives one task to those that fan out from it, and all its files to others."""
    request, lineage = entry.request, list[str]()
    each = request.each
    while each:
        lineage.append(each.task)
        each = entries[each.task].request.each
    if len(lineage) > MOST_FAN_OUTS:
        words = f"At most {MOST_FAN_OUTS:,} steps in a line can each fan out from the one before."
        raise refuse("each", words, "too_many")
    if request.each and not request.each.path and not entries[lineage[0]].numbered:
        words = f"{lineage[0]} is one task. Fan out over its `files` or `frames`."
        raise refuse("each", words)
    if request.collect is not None and not entry.final:
        raise refuse("collect", "Only the final step collects. Use `files`: [{task, path}].")
    if entry.final and entry.numbered:
        raise refuse("each" if request.each else "sweep", "The final step is one task.")

    def is_many(name: str | None) -> bool:
        return name not in lineage and entries[name or ""].numbered

    cure = "Take one of them with `each`, or all their files with `files`."
    for name, result in request.results.items():
        if is_many(result.task):
            raise refuse(f"params.{name}", f"{result.task} has many tasks. {cure}")
    for (kind, slot), source in request.taken:
        if is_many(source.task) and kind == "inputs":
            raise refuse(f"inputs.{slot}", f"{source.task} has many tasks. {cure}")
    entry.gathers = entry.final or any(is_many(source.task) for _, source in request.taken)
    # Its origin has waited for the steps before that.
    entry.after = [n for n in entry.after if n not in lineage[1:] or n in request.after]
