"""The one way to refuse a request: the field, the cause in plain words, and a stable code."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import pydantic

Model = TypeVar("Model", bound=pydantic.BaseModel)

MOST_PROBLEMS = 20
MOST_NESTING = 32


@dataclass(frozen=True)
class Problem:
    field: str
    message: str
    code: str = "invalid"

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class Refused(Exception):
    """The request is wrong, and nothing was changed."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = problems[:MOST_PROBLEMS]
        super().__init__("\n".join(map(str, self.problems)))


class Conflict(Exception):
    """The request is well formed, but does not fit the present state."""


def refuse(field: str, message: str, code: str = "invalid") -> Refused:
    return Refused(Problem(field, message, code))


@contextmanager
def within(*path: object) -> Iterator[None]:
    """Put a path in front of the fields of any refusal."""
    try:
        yield
    except Refused as refused:
        raise Refused(
            *(replace(each, field=_dotted([*path, each.field])) for each in refused.problems)
        ) from None


def _dotted(path: Iterable[object]) -> str:
    return ".".join(str(part) for part in path if part != "")


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that a name is unknown, with the nearest known one, or else a few of them."""
    names = {each.casefold(): each for each in known}
    message = f"There is no {kind} {name[:100]!r}."
    if near := difflib.get_close_matches(name[:100].casefold(), names, 1):
        return f"{message} Did you mean {names[near[0]]!r}?"
    if not names:
        return message
    more = ", …" if len(names) > 12 else "."
    return f"{message} Choose from: {', '.join(sorted(names.values())[:12])}{more}"


def check_storable(value: Any, *path: object) -> None:
    """Refuse what JSON allows but a database or a command line cannot hold."""
    if len(path) > MOST_NESTING:
        raise refuse(_dotted(path[:3]), f"Nest at most {MOST_NESTING} levels deep.", "too_deep")
    if isinstance(value, str):
        if "\0" in value or not (value.isascii() or _is_unicode(value)):
            message = "Text cannot hold a NUL or half a character. Upload binary data as a file."
            raise refuse(ascii(_dotted(path))[1:-1], message)
    elif isinstance(value, dict):
        for key, each in value.items():
            check_storable(key, *path)
            check_storable(each, *path, key)
    elif isinstance(value, list):
        for index, each in enumerate(value):
            check_storable(each, *path, index)
    elif isinstance(value, float) and value - value != 0:
        raise refuse(_dotted(path), "Give a finite number.")


def _is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def parse(model: type[Model], data: Any) -> Model:
    """Validate data against a pydantic model, and refuse it in our terms."""
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        raise Refused(*(_problem(model, each) for each in error.errors())) from None


def _problem(model: type[pydantic.BaseModel], error: Any) -> Problem:
    field, message = _dotted(error["loc"]), error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        fields = [info.alias or name for name, info in model.model_fields.items()]
        known = fields if len(error["loc"]) == 1 else []
        return Problem(field, unknown("field", str(error["loc"][-1]), known), "unknown_field")
    if error["type"] == "missing":
        return Problem(field, "This field is required.", "required")
    if error["type"] in ("model_type", "dict_type"):
        message = "Give a mapping of names to values"
    return Problem(field, message.rstrip(".") + ".")
