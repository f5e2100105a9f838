"""Reads what was typed as KEY=VALUE. The server checks the values."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from jobferry.connection import Json
from jobferry.errors import ClientError

_TEXT_FIELDS = {"name": {"type": "string"}, "method": {"type": "string"}}


def _pairs(pairs: Iterable[str], form: str) -> Iterator[tuple[str, str]]:
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise ClientError(f"Write {form}, not {pair!r}.")
        yield name, text


def typed_params(package: Json, pairs: Iterable[str]) -> Json:
    """A value is read as JSON, unless its parameter takes it as text."""
    schemas = package.get("params", {})
    return {
        name: _typed(schemas.get(name, {}), text)
        for name, text in _pairs(pairs, "a parameter as KEY=VALUE")
    }


def typed_axes(package: Json, pairs: Iterable[str]) -> Json:
    """Each is a range, which the server expands, a JSON list, or values with commas."""
    schemas = _TEXT_FIELDS | {k.casefold(): v for k, v in package.get("params", {}).items()}
    slots = {slot.casefold() for slot in package.get("inputs", {})}
    axes: Json = {}
    for name, text in _pairs(pairs, "a sweep as KEY=1-10 or KEY=a,b,c"):
        if name in axes:
            raise ClientError(f"The sweep has {name!r} twice. Put commas between its values.")
        if not text.strip():
            raise ClientError(f"The sweep has no values for {name!r}.")
        if text.startswith("[") and isinstance(listed := _typed({}, text), list):
            axes[name] = listed
        elif name.casefold() in slots:
            axes[name] = text.split(",")
        elif re.fullmatch(r"[-0-9.,: ]+", text) and re.search(r"[0-9.] *-", text):
            axes[name] = text
        else:
            schema = schemas.get(name.casefold(), {})
            axes[name] = [_typed(schema, each.strip()) for each in text.split(",")]
    return axes


def _typed(schema: Json, text: str) -> Any:
    kind = schema.get("type", "")
    if "string" in kind or text in schema.get("enum", []):
        return text
    with suppress(ValueError, RecursionError):
        plain = {"boolean": text.lower(), "integer": text.lstrip("+"), "number": text.lstrip("+")}
        return json.loads(plain.get(str(kind), text), parse_constant=str)
    with suppress(ValueError):
        if kind == "number" and math.isfinite(float(text)):
            return float(text)  # .5 is not JSON
    return text
