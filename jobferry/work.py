"""Tasks and workflows as they were when the server answered."""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

from jobferry.connection import Json

ENDED = ("completed", "failed", "cancelled")


@dataclass(frozen=True, kw_only=True)
class _Answer:
    raw: Json = field(repr=False, compare=False)
    """All that the server said."""

    @classmethod
    def of(cls, raw: Json, **more: Any) -> Self:
        known = {each.name: raw[each.name] for each in fields(cls) if each.name in raw}
        return cls(**{**known, **more, "raw": raw})


@dataclass(frozen=True, kw_only=True)
class Work(_Answer):
    kind: ClassVar[str]

    id: int
    name: str
    state: str
    reason: str
    created_at: str = field(repr=False)
    attached: bool = field(default=False, repr=False, compare=False)
    """True if `submit` found it under its name, and submitted nothing."""

    @property
    def ref(self) -> str:
        """As the command line names it."""
        return str(self.id)

    @property
    def route(self) -> str:
        return f"{self.kind}s/{self.id}/"

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    @property
    def completed(self) -> bool:
        return self.state == "completed"

    @property
    def blocked(self) -> bool:
        """Only a person can move it on."""
        return self.state == "blocked"

    def __str__(self) -> str:
        return f"{self.kind.title()} {self.ref}" + (f" ({self.name})" if self.name else "")


@dataclass(frozen=True, kw_only=True)
class Task(Work):
    kind = "task"

    package: str
    results: Json
    reason_code: str = field(repr=False)
    params: Json = field(repr=False)
    units: dict[str, str] = field(repr=False)
    attempts: list[Json] = field(repr=False)
    workflow: int | None = field(default=None, repr=False)
    step: str | None = field(default=None, repr=False)
    index: int | None = field(default=None, repr=False)

    @property
    def blocked(self) -> bool:
        return self.state == "defined" and self.reason_code in ("manual_start", "dependency_failed")


@dataclass(frozen=True, kw_only=True)
class Step(_Answer):
    name: str
    package: str
    count: int | None
    counts: dict[str, int]
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class Workflow(Work):
    kind = "workflow"

    counts: dict[str, int]
    reason_code: str = field(repr=False)

    @property
    def ref(self) -> str:
        return f"w{self.id}"

    @property
    def steps(self) -> list[Step]:
        """Empty in a list of workflows."""
        return [Step.of(each) for each in self.raw.get("steps", [])]


@dataclass(frozen=True, kw_only=True)
class Row(_Answer):
    """One task in a table of results."""

    task: int
    step: str | None = None
    index: int | None = None
    name: str
    state: str
    reason: str
    params: Json
    inputs: dict[str, str]
    results: Json
    units: dict[str, str] = field(repr=False)
