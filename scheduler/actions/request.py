"""The shape of a task as it is submitted. docs/api.md describes each field."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from providers.batch.settings import Word
from scheduler.catalog.package import Megabytes, RelativePath

MOST_FILES = 10_000

Name = Annotated[str, Field(max_length=200)]
PriorityName = Literal["low", "normal", "high", "urgent"]
Count = Annotated[int, Field(ge=1, le=1_000_000)]
Seconds = Annotated[float, Field(ge=0, le=10 * 365 * 86400)]


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _null_means_left_out(cls, data: Any) -> Any:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class Source(Shape):
    file: Annotated[int, Field(ge=0, lt=2**63, strict=False)] | None = None
    name: RelativePath | None = None
    text: str | None = None
    url: Annotated[str, Field(max_length=8000)] | None = None
    task: Name | None = None
    path: Annotated[str, Field(min_length=1, max_length=1000)] | None = None
    rename: RelativePath | None = Field(None, alias="as")
    fill: bool | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(each is not None for each in (self.file, self.text, self.url, self.task)) != 1:
            raise ValueError("Give one of {file: ID}, {name, text}, {url} and {task, path}")
        if (self.task is None) != (self.path is None):
            raise ValueError("Give `task` and `path` together")
        if self.fill and self.file is None and self.text is None:
            raise ValueError("Only {file: ID} and {name, text} can have placeholders")
        if self.text is not None and not (self.name or self.rename):
            raise ValueError("Give the text a `name`")
        return self


class Sent(Source):
    """A file that the server has at once."""

    @model_validator(mode="after")
    def _at_hand(self) -> Self:
        if self.file is None and self.text is None:
            raise ValueError("Give {file: ID} or {name, text}")
        return self


class Program(Sent):
    run: RelativePath | None = None
    results: dict[str, dict[str, Any]] = Field(default_factory=dict, max_length=100)


class Cores(Shape):
    min: Count = 1
    max: Count | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.max is not None and self.max < self.min:
            raise ValueError("`max` must be at least `min`")
        return self


def _exact_cores(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    if type(value) is not int or value < 1:
        raise ValueError("Give a whole number of 1 or more, or {min, max}")
    return {"min": value, "max": value}


def _listed(value: Any) -> Any:
    """Extra files may come as a mapping from path to source."""
    if isinstance(value, dict) and all(isinstance(each, dict) for each in value.values()):
        return [{**source, "as": path} for path, source in value.items()]
    return value


class Options(Shape):
    queue: Word = ""
    account: Word = ""
    template: Word = ""
    exclusive: bool = False
    nodes: list[Name] = Field(default_factory=list, max_length=10_000)
    avoid_nodes: list[Name] = Field(default_factory=list, max_length=10_000)


NO_OPTIONS = Options()


class TaskRequest(Shape):
    package: Name
    name: Name = ""
    method: Name = ""
    version: Annotated[str, Field(max_length=100)] = ""
    params: dict[str, Any] = Field(default_factory=dict)
    inputs: dict[str, Source] = Field(default_factory=dict)
    files: Annotated[list[Source], BeforeValidator(_listed)] = Field(
        default_factory=list, max_length=MOST_FILES
    )
    program: Program | None = None
    outputs: list[Name] = Field(default_factory=list, max_length=1000)
    cores: Annotated[Cores, BeforeValidator(_exact_cores)] | None = None
    nodes: Count | None = None
    memory_mb: Megabytes | None = None
    gpus: Annotated[int, Field(ge=0, le=1_000_000)] = 0
    wall_time: Annotated[Seconds, Field(gt=0)] | None = None
    resource: Name = ""
    options: Options = Field(default_factory=lambda: NO_OPTIONS)
    retries: Annotated[int, Field(ge=0, le=100)] = 0
    retry_delay: Annotated[float, Field(ge=0, le=3600)] = 1
    preemptible: bool = False
    priority: PriorityName = "normal"
    not_before: Seconds | None = None
    deadline: Seconds | None = None
    launch: Literal["auto", "manual"] = "auto"
    project: Name = ""
    tags: list[Name] = Field(default_factory=list, max_length=100)
    metadata: dict[str, Any] = Field(default_factory=dict)

    @property
    def sources(self) -> Iterator[tuple[tuple[str, str | int], Source]]:
        """Each with its place in the request."""
        yield from ((("inputs", slot), source) for slot, source in self.inputs.items())
        yield from ((("files", index), source) for index, source in enumerate(self.files))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.deadline is not None and self.deadline < (self.not_before or 0):
            raise ValueError("`deadline` must not come before `not_before`")
        if self.cores and self.cores.max and self.cores.max < (self.nodes or 1):
            raise ValueError("`cores` is the total, so it must be at least `nodes`")
        return self
