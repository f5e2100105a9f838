"""The forms that Grid Engine prints in."""

import re
from datetime import UTC, datetime
from html import unescape

SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]+)?)([KMGT]?)", re.I)
TIMES = ("%Y-%m-%dT%H:%M:%S", "%a %b %d %H:%M:%S %Y", "%m/%d/%Y %H:%M:%S", "%Y-%m-%d %H:%M:%S")


def elements(xml: str, tag: str) -> list[tuple[str, str]]:
    """The `name` and the content of each such element.

    No XML parser: one odd byte in a stranger's job would make it reject the whole listing.
    """
    return [
        (named[1] if (named := re.search(r"\bname=['\"]([^'\"]*)", attributes)) else "", content)
        for attributes, content in re.findall(rf"<{tag}(\s[^<>]*)?(?<!/)>(.*?)</{tag}>", xml, re.S)
    ]


def text(xml: str, tag: str) -> str:
    return next((unescape(content).strip() for _, content in elements(xml, tag)), "")


def records(output: str, first: str) -> list[dict[str, str]]:
    """Lines of a key and its value. The key `first` begins a record."""
    found: list[dict[str, str]] = []
    for line in re.sub(r"\\\n\s*", "", output).split("\n"):
        key, _, value = line.strip().partition(" ")
        if key == first:
            found.append({})
        if found:
            found[-1].setdefault(key, value.strip())
    return found


def count(value: str) -> int:
    """The whole number that a value begins with, or 0."""
    digits = re.match(r"\s*([0-9]{1,9})", value)
    return int(digits[1]) if digits else 0


def megabytes(value: str) -> float:
    size = SIZE.match(value)
    if not size:
        return 0
    unit = 1000 if size[2].islower() else 1024
    return float(size[1]) * float(unit ** " KMGT".index(size[2].upper() or " ")) / 2**20


def moment(value: str) -> datetime | None:
    for form in TIMES:
        try:
            return datetime.strptime(value.partition(".")[0], form).replace(tzinfo=UTC)
        except ValueError:
            continue
    return None
