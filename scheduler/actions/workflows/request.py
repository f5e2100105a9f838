"""The shape of a workflow as it is submitted. docs/workflows.md describes each field."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from scheduler.actions.request import Count, Name, Sent, Shape, Source, TaskRequest
from scheduler.catalog.package import RelativePath
from scheduler.problems import parse, within

MOST_TASKS = 1_000_000
MOST_STEPS = 50_000
MOST_FAN_OUTS = 1000  # in a line; each step looks at all before it
SHARED = ("priority", "retries", "retry_delay", "resource", "project", "tags", "program")

Pattern = Annotated[str, Field(min_length=1, max_length=1000)]


class Table(Sent):
    sheet: Name = ""
    labels: list[Name] = Field(default_factory=list, max_length=1000)
    files: list[Sent] = Field(default_factory=list)


class Sweep(Shape):
    over: dict[Name, Any] = Field(default_factory=dict, max_length=100)
    zip: dict[Name, Any] = Field(default_factory=dict, max_length=1000)
    table: Table | None = None

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not (self.over or self.zip or self.table):
            raise ValueError("Say what to vary, with `over`, `zip` or `table`")
        return self


class Each(Shape):
    task: Name
    files: Pattern | None = None
    frames: Pattern | None = None
    input: Name | None = None
    rename: RelativePath | None = Field(None, alias="as")
    best: Count | None = None
    by: Name | None = None
    highest: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.files and self.frames:
            raise ValueError("Give `files` or `frames`, not both")
        if (self.input or self.rename) and not self.path:
            raise ValueError("`input` and `as` go with `files` or `frames`")
        if (self.by or self.highest) and not self.best:
            raise ValueError("Say how many to keep, with `best`")
        if self.best and not (self.by or self.frames):
            raise ValueError("Name the result to choose by, with `by`")
        return self

    @property
    def path(self) -> str | None:
        return self.files or self.frames

    @property
    def paired(self) -> bool:
        return not (self.path or self.best)


class Result(Shape):
    task: Name
    result: Name


class StepRequest(TaskRequest):
    after: list[Name] = Field(default_factory=list, max_length=MOST_STEPS)
    after_failures: bool = False
    sweep: Sweep | None = None
    each: Each | None = None
    collect: Annotated[list[Pattern], Field(max_length=1000)] | None = None

    @cached_property
    def results(self) -> dict[str, Result]:
        """The parameters that earlier steps give."""
        found = {}
        for name, value in self.params.items():
            if isinstance(value, dict) and "task" in value:
                with within("params", name):
                    found[name] = parse(Result, value)
        return found

    @property
    def taken(self) -> Iterator[tuple[tuple[str, str | int], Source]]:
        """The files that earlier steps give."""
        return ((place, source) for place, source in self.sources if source.task is not None)


class WorkflowRequest(Shape):
    name: Name = ""
    tasks: Annotated[list[Any], Field(min_length=1)] | None = None
    sweep: dict[str, Any] | None = None
    final: dict[str, Any] | None = None
    # These are checked with the steps that they go to.
    priority: Any = None
    retries: Any = None
    retry_delay: Any = None
    resource: Any = None
    project: Any = None
    tags: Any = None
    program: Any = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.tasks is None) == (self.sweep is None):
            raise ValueError("Give `tasks` or `sweep`. In `tasks`, a step can have a `sweep`")
        return self
