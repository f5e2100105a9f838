"""Sandboxed Jinja2, for the templates and formulas that admins write."""

import math
import shlex
import sys
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, Undefined, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from scheduler.problems import unknown

Values = Mapping[str, Any]


class TemplateFailed(Exception):
    """A template or formula that passed its checks fails on these values."""


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["**"])

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        math.pow(abs(left), right)  # it overflows at once, where whole numbers would take hours
        return left**right

    def getattr(self, obj: Any, attribute: str) -> Any:
        # A parameter may be called `values` or `items`.
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


def as_text(value: Any) -> str:
    """A value as JSON spells it, without quotes."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _ending_in(inputs: Mapping[str, str], *suffixes: str) -> str:
    """The first input with one of these suffixes, in whichever slot it was put."""
    return next((path for path in inputs.values() if path.lower().endswith(suffixes)), "")


def _prefix(program: str) -> str:
    """Where a program is installed: its folder, or the one above `bin`."""
    folder = PurePosixPath(program).parent
    return "/usr" if str(folder) == "/bin" else str(folder).removesuffix("/bin")


_environment = _Environment(undefined=StrictUndefined, keep_trailing_newline=True, finalize=as_text)
_environment.globals = {"range": _environment.globals["range"], "min": min, "max": max}
_environment.filters |= {
    "stem": lambda path: PurePosixPath(path).stem,
    "suffix": lambda path: PurePosixPath(path).suffix,
    "quote": lambda value: shlex.quote(as_text(value)),
    "words": shlex.split,
    "ending_in": _ending_in,
    "prefix": _prefix,
}


@lru_cache(maxsize=4096)
def _template(source: str) -> Template:
    template = _environment.from_string(source)
    template.globals = dict(template.globals)  # each render copies them, and a ChainMap is slow
    return template


@lru_cache(maxsize=4096)
def _expression(source: str) -> Callable[..., Any]:
    return _environment.compile_expression(source, undefined_to_none=False)


def render(source: str, values: Values) -> str:
    if "{" not in source:
        return source
    try:
        return _template(source).render(values)
    except Exception as error:
        raise TemplateFailed(f"{source[:80]!r} failed: {error}") from None


def evaluate(source: str, values: Values) -> Any:
    try:
        value = _expression(_bare(source))(values)
        return str(value) if isinstance(value, Undefined) else value
    except Exception as error:
        raise TemplateFailed(f"{source[:80]!r} failed: {error}") from None


def number(source: str, values: Values) -> float:
    value = evaluate(source, values)
    if not isinstance(value, int | float) or not 0 <= value <= sys.float_info.max:
        raise TemplateFailed(f"{source[:80]!r} gives {value!r}, not a number of zero or more")
    return value


def _bare(expression: str) -> str:
    """An expression may be written with or without its braces."""
    text = expression.strip()
    return text[2:-2] if text.startswith("{{") and text.endswith("}}") else text


def check(source: str, known: Mapping[str, Collection[str] | None]) -> None:
    """Raise ValueError for bad syntax, or for a variable or key of one that is not in `known`."""
    try:
        tree = _environment.parse(source)
        _template(source)
    except TemplateSyntaxError as error:
        raise ValueError(f"{source[:80]!r} is not a valid template: {error.message}") from None
    for name in sorted(meta.find_undeclared_variables(tree) - set(known)):
        raise ValueError(f"In {source[:80]!r}: {unknown('variable', name, known)}")
    for access in tree.find_all(nodes.Getattr):
        keys = known.get(access.node.name) if isinstance(access.node, nodes.Name) else None
        if keys is not None and access.attr not in keys and not hasattr(dict, access.attr):
            raise ValueError(f"In {source[:80]!r}: {unknown('name', access.attr, keys)}")


def check_expression(source: str, known: Mapping[str, Collection[str] | None]) -> None:
    check("{{ " + _bare(source) + " }}", known)
