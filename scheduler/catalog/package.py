"""The definition of a package, and its checks. docs/packages.md describes each field."""

from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from scheduler.catalog import paths, patterns, templates
from scheduler.catalog.parameters import Parameters, check_schema

Known = dict[str, Collection[str] | None]


def _scalar_as_text(value: Any) -> Any:
    return templates.as_text(value) if isinstance(value, int | float) else value


Text = Annotated[str, BeforeValidator(_scalar_as_text)]
Pattern = Annotated[str, AfterValidator(patterns.check)]
RelativePath = Annotated[str, AfterValidator(paths.check_relative)]
Key = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_.-]*$", max_length=100)]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Megabytes = Annotated[int, Field(ge=1, le=10**9)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Argument(Part):
    """Templates that each become one argument: only `when` it is true, or for `each` `item`."""

    args: list[Text]
    when: str | None = None
    each: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return {"args": [data]}
        if "arg" in data and "args" not in data:
            return {"args": [data["arg"]], **{k: v for k, v in data.items() if k != "arg"}}
        return data


class Step(Part):
    command: list[Argument] = Field(min_length=1)
    stdin: str | None = None
    when: str | None = None
    launcher: bool = True

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, data: Any) -> Any:
        return {"command": data} if isinstance(data, list) else data


class Commands(Part):
    command: Annotated[list[Argument], Field(min_length=1)] | None = None
    commands: list[Step] = []
    stdin: str | None = None

    @cached_property
    def steps(self) -> list[Step]:
        return [Step(command=self.command, stdin=self.stdin)] if self.command else self.commands

    @field_validator("command", mode="wrap")
    @classmethod
    def _a_list(cls, value: Any, handler: Any) -> Any:
        if isinstance(value, str):
            raise ValueError('Give a list with one entry for each argument, like ["ls", "-l"]')
        return handler(value)

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.command and self.commands:
            raise ValueError("Give `command` or `commands`, not both")
        if self.stdin and not self.command:
            raise ValueError("`stdin` goes with `command`; in `commands`, give it to the step")
        return self


class Method(Commands):
    description: str = ""


class Size(Part):
    """Lines by which an input sets its own cores or memory."""

    sets: Literal["cores", "memory_mb", "memory_mb_per_core"]
    pattern: Pattern
    replace: str
    missing: str | None = None
    units: dict[str, float] = {}
    headroom: Annotated[float, Field(ge=1, le=100)] = 1
    overhead_mb: Annotated[int, Field(ge=0, le=10**6)] = 0


class Sample(Part):
    name: RelativePath
    text: str


class Slot(Part):
    required: bool = True
    description: str = ""
    format: Literal["any", "text", "binary"] = "any"
    rename: RelativePath | None = Field(None, alias="as")
    plain_name: bool = False
    sizes: list[Size] = []
    sample: Sample | None = None


class BadInputs(Part):
    """Files and parameters that do not go together."""

    when: str
    reason: str


class Feature(Part):
    input: str | Annotated[list[str], Field(min_length=1)]
    pattern: Pattern
    type: Literal["number", "text"] = "number"
    count: bool = False
    combine: Literal["first", "sum", "all"] = "first"

    @property
    def slots(self) -> list[str]:
        return [self.input] if isinstance(self.input, str) else self.input

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.count and (self.type, self.combine) != ("number", "first"):
            raise ValueError("`count` goes with neither `type: text` nor `combine`")
        if self.combine != "first" and (self.combine == "all") != (self.type == "text"):
            raise ValueError("`combine` is `sum` for a number, and `all` for text")
        return self


class Result(Part):
    file: str = "stdout"
    pattern: Pattern
    type: Literal["number", "integer", "string"] = "number"
    unit: str = ""
    required: bool = False
    column: str | None = None

    @model_validator(mode="after")
    def _column_has_a_row(self) -> Self:
        if self.column and "row" not in patterns.compiled(self.pattern).groupindex:
            raise ValueError("With `column`, the pattern needs a group (?P<row>...)")
        return self


class Failure(Part):
    file: str = "stdout"
    pattern: Pattern
    reason: str
    missing: bool = False


class Checkpoint(Part):
    """How a run that was cut off goes on."""

    files: list[str] = Field(min_length=1)
    along: list[str] = []
    args: list[Argument] = []
    signal: Literal["TERM", "INT", "HUP", "USR1", "USR2"] = "TERM"
    seconds: Annotated[float, Field(gt=0, le=3600)] = 60
    most: Annotated[int, Field(ge=0, le=10_000)] = 20

    @field_validator("signal", mode="before")
    @classmethod
    def _any_spelling(cls, name: Any) -> Any:
        return name.upper().removeprefix("SIG") if isinstance(name, str) else name


class Detect(Part):
    """How to find the program on this machine, and to know it by its answer."""

    programs: list[str]
    args: list[str] = []
    pattern: Pattern
    never_start: Pattern | None = None
    launchers: list[list[str]] = []


class Package(Commands):
    name: str
    title: str = ""
    description: str = ""
    untested: bool = False
    superusers_only: bool = False
    needs_program: bool = False
    methods: dict[str, Method] = {}
    default_method: str | None = None
    params: dict[Key, Annotated[dict[str, Any], AfterValidator(check_schema)]] = {}
    inputs: dict[Key, Slot] = {}
    bad_inputs: list[BadInputs] = []
    files: dict[RelativePath, str] = {}
    env: dict[Variable, Text] = {}
    parallel: Literal["threads", "mpi"] | None = None
    memory_mb: Megabytes | None = None
    memory_mb_per_core: Megabytes | None = None
    large_stack: bool = False
    features: dict[Variable, Feature] = {}
    max_cores: Text | None = None
    outputs: list[str] = []
    discard: list[str] = []
    results: dict[Key, Result] = {}
    fails_on: list[Failure] = []
    checkpoint: Checkpoint | None = None
    detect: Detect | None = None

    @field_validator("methods", "inputs", mode="before")
    @classmethod
    def _names_alone(cls, value: Any) -> Any:
        if isinstance(value, list) and all(isinstance(name, str) for name in value):
            return {name: {} for name in value}
        return {k: v or {} for k, v in value.items()} if isinstance(value, dict) else value

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.params)

    @cached_property
    def readers(self) -> list[Result | Failure]:
        return [*self.results.values(), *self.fails_on]

    def steps_for(self, method: str) -> list[Step]:
        return (self.methods[method].steps if method else []) or self.steps

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.steps and not (self.methods and all(m.steps for m in self.methods.values())):
            raise ValueError("Give a `command`")
        if self.default_method and self.default_method not in self.methods:
            raise ValueError(f"`default_method` {self.default_method!r} is not in `methods`")
        for name, feature in self.features.items():
            for slot in feature.slots:
                if slot not in self.inputs:
                    raise ValueError(f"The feature {name!r} reads {slot!r}, which is no input")
        self._check_templates()
        return self

    def _check_templates(self) -> None:
        request: Known = {"method": None, "params": self.params, "inputs": self.inputs}
        grant = request | dict.fromkeys(["program", "cores", "nodes", "memory_mb", "restart"])
        for reader in self.readers:
            templates.check(reader.file, request)
        measured = request | dict.fromkeys([*self.features, "input_bytes"])
        for source in (self.max_cores or "1", *(bad.when for bad in self.bad_inputs)):
            templates.check_expression(source, measured)
        for source in (*self.env.values(), *self.files.values()):
            templates.check(source, grant)
        for size in (size for slot in self.inputs.values() for size in slot.sizes):
            for source in (size.replace, size.missing or ""):
                templates.check(source, grant | {"granted": None})
        steps = [step for part in (self, *self.methods.values()) for step in part.steps]
        if self.checkpoint and self.checkpoint.args:
            steps.append(Step(command=self.checkpoint.args))
        for step in steps:
            templates.check(step.stdin or "", grant)
            templates.check_expression(step.when or "true", grant)
            for argument in step.command:
                for expression in (argument.when, argument.each):
                    templates.check_expression(expression or "true", grant)
                for source in argument.args:
                    templates.check(source, grant | ({"item": None} if argument.each else {}))
