"""Prints text that users wrote as text, and never as codes for a terminal."""

import json
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import Any

# C0 and C1 without tab and newline, and the marks that turn the direction of writing.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: object) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def one_line(text: object) -> str:
    return harmless(text).replace("\n", " ").replace("\t", " ")


def out(text: object = "") -> None:
    print(harmless(text))


def note(text: object) -> None:
    sys.stdout.flush()  # so that the two stay in order in one pipe
    print(harmless(text), file=sys.stderr)


def out_json(data: Any) -> None:
    print(json.dumps(data), flush=True)


def out_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns with nothing in them are left out. On a terminal, a last `reason` is cut to fit."""
    body = [["" if cell is None else one_line(cell) for cell in row] for row in rows]
    columns = [c for c in zip(map(one_line, header), *body, strict=True) if any(c[1:])]
    widths = [max(map(len, column)) for column in columns]
    if columns and columns[-1][0] == "reason" and sys.stdout.isatty():
        room = max(shutil.get_terminal_size().columns - sum(width + 2 for width in widths[:-1]), 24)
        columns[-1] = tuple(c if len(c) <= room else c[: room - 1] + "…" for c in columns[-1])
    for row in zip(*columns, strict=True):
        print("  ".join(map(str.ljust, row, widths)).rstrip())
