"""`{{ name }}` in a user's own text. It is only replaced: nothing in it is evaluated."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from scheduler.catalog.templates import as_text
from scheduler.problems import refuse, unknown

_PLACEHOLDER = re.compile(r"\{\{[ \t]*(?:params\.)?([A-Za-z_][\w.-]{0,99})[ \t]*\}\}", re.ASCII)
MOST_EDITS = 20
MOST_FILLED_BYTES = 64 << 20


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
    room = MOST_FILLED_BYTES

    def text_of(match: re.Match[str]) -> str:
        nonlocal room
        text = as_text(variables.get(match[1], match[0]))
        room -= len(text)
        if room < 0:
            words = f"Its placeholders stand for more than {MOST_FILLED_BYTES >> 20} MB."
            raise refuse("", words, "too_large")
        return text

    return _replaced(value, text_of)


def _replaced(value: Any, text_of: Callable[[re.Match[str]], str]) -> Any:
    if isinstance(value, list):
        return [_replaced(each, text_of) for each in value]
    return _PLACEHOLDER.sub(text_of, value) if isinstance(value, str) else value


def tight(text: str) -> str:
    """Without the spaces inside its placeholders."""
    return _PLACEHOLDER.sub(r"{{\1}}", text)


def fill_file(content: bytes, variables: Mapping[str, Any]) -> bytes:
    """Every other byte stays."""
    text = fill(content.decode(errors="surrogateescape"), variables)
    return str(text).encode(errors="surrogateescape")


def edits(content: bytes, variables: Mapping[str, Any]) -> list[dict[str, str]]:
    """The first lines that change, each as `{before, after}`."""
    lines = content.decode(errors="replace").splitlines()
    changed = [line for line in lines if _PLACEHOLDER.search(line)][:MOST_EDITS]
    return [{"before": line[:500], "after": fill(line, variables)[:500]} for line in changed]
