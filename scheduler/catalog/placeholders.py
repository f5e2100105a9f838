"""`{{ name }}` in a user's own text. It is only replaced: nothing in it is evaluated."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from scheduler.catalog.templates import as_text
from scheduler.problems import refuse, unknown

_PLACEHOLDER = re.compile(r"\{\{[ \t]*(?:params\.)?([A-Za-z_][\w.-]{0,99})[ \t]*\}\}", re.ASCII)
MOST_EDITS = 20


def names_in(value: Any) -> set[str]:
    """Of a text, a file's bytes, or the texts in a list."""
    if isinstance(value, list):
        return {name for each in value for name in names_in(each)}
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    return set(_PLACEHOLDER.findall(text)) if isinstance(text, str) else set()


def is_template(names: Collection[str], known: Collection[str], cure: str = "") -> bool:
    """Braces mean other things in scripts, so one known name must show that they are ours."""
    if not any(name in known for name in names):
        return False
    for name in sorted(name for name in names if name not in known):
        raise refuse("", unknown("placeholder", name, known) + cure, "unknown_placeholder")
    return True


def fill(value: Any, variables: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [fill(each, variables) for each in value]
    if not isinstance(value, str):
        return value
    return _PLACEHOLDER.sub(lambda match: as_text(variables.get(match[1], match[0])), value)


def fill_file(content: bytes, variables: Mapping[str, Any]) -> bytes:
    """Every other byte stays."""
    text = fill(content.decode(errors="surrogateescape"), variables)
    return str(text).encode(errors="surrogateescape")


def edits(content: bytes, variables: Mapping[str, Any]) -> list[dict[str, str]]:
    """The first lines that change, each as `{before, after}`."""
    lines = content.decode(errors="replace").splitlines()
    changed = [line for line in lines if _PLACEHOLDER.search(line)][:MOST_EDITS]
    return [{"before": line[:500], "after": fill(line, variables)[:500]} for line in changed]
