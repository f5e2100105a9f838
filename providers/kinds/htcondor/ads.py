"""ClassAds, as HTCondor's commands print them with -json."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from providers.interface import ProviderError


@dataclass(frozen=True)
class Ad:
    """Names are in small letters. A value of the wrong type, such as an expression, is absent."""

    values: dict[str, object]

    def text(self, name: str) -> str:
        value = self.values.get(name.lower())
        return value if isinstance(value, str) and not value.startswith("/Expr(") else ""

    def number(self, name: str, absent: int = 0) -> int:
        value = self.values.get(name.lower())
        return int(value) if isinstance(value, int | float) and 0 <= value < 1e11 else absent

    def moment(self, name: str) -> datetime | None:
        return datetime.fromtimestamp(seconds, UTC) if (seconds := self.number(name)) else None


def options(attributes: Sequence[str]) -> list[str]:
    return ["-json", "-attributes", ",".join(attributes)]


def read(output: str) -> list[Ad]:
    """Line by line, so that a value which is not JSON costs only itself."""
    if not output.strip():
        return []
    if not (re.search(r"^\[", output, re.M) and re.search(r"^\[?\]\s*\Z", output, re.M)):
        raise ProviderError("HTCondor gave a listing that is cut short, or is not JSON")
    return [_ad(body) for body in re.findall(r"^\{$(.*?)^\}", output, re.M | re.S)]


def _ad(body: str) -> Ad:
    values = {}
    for name, value in re.findall(r'^  "(\w+)": (.*?),?$', body, re.M):
        try:
            values[name.lower()] = json.loads(value, strict=False)
        except (ValueError, RecursionError):
            continue
    return Ad(values)
