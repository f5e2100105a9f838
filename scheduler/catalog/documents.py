"""Catalog files in YAML, and the ones that ship with jobferry."""

from functools import cache
from pathlib import Path
from typing import Any

from jobferry import documents
from jobferry.documents import MOST_BYTES as MOST_BYTES
from jobferry.documents import dump as dump
from scheduler.problems import check_storable, refuse

BUNDLED = Path(__file__).parent / "bundled"
_VERBATIM = ("command", "commands", "arg", "args", "env", "value", "version")


def load(source: str | bytes) -> Any:
    try:
        data = documents.load(source, "catalog file", _VERBATIM)
    except documents.BadDocument as error:
        raise refuse(error.where, str(error)) from None
    check_storable(data)
    return data


@cache
def bundled() -> list[dict[str, Any]]:
    return [load(path.read_bytes()) for path in sorted(BUNDLED.glob("*.yaml"))]
