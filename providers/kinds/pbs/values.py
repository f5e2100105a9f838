"""Numbers, sizes, dates and host names as PBS writes them. What cannot be read is 0 or None."""

import re
from datetime import UTC, datetime

SIZE = re.compile(r"(\d{1,20})([kmgtp]?)([bw]?)", re.ASCII)
SLOTS = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?", re.ASCII)


def integer(text: str) -> int | None:
    return int(text) if re.fullmatch(r"-?[0-9]{1,9}", text) else None


def count(text: str) -> int:
    return max(integer(text) or 0, 0)


def megabytes(text: str) -> int:
    match = SIZE.fullmatch(text.lower())
    if not match:
        return 0
    size = int(match[1]) * (8 if match[3] == "w" else 1)
    return size << 10 * ["", "k", "m", "g", "t", "p"].index(match[2]) >> 20


def moment(text: str) -> datetime | None:
    """qstat writes dates in its own time zone, and is run in UTC."""
    try:
        return datetime.strptime(text, "%a %b %d %H:%M:%S %Y").replace(tzinfo=UTC)
    except ValueError:
        return None


def slots(text: str) -> int:
    """How many cores a Torque list such as `0-3,6` or `0-3/12.head,4/13.head` names."""
    spans = (SLOTS.fullmatch(part.partition("/")[0].strip()) for part in text.split(","))
    return sum(max(int(span[2] or span[1]) - int(span[1]) + 1, 0) for span in spans if span)


def node_name(host: str, torque: bool) -> str:
    """Torque has one name for a node. PBS Pro adds the domain in some places and not in others."""
    if not torque and not re.fullmatch(r"[\d.]+", host):
        host = host.partition(".")[0]
    return tag(host)


def tag(text: str) -> str:
    """The text in the characters that the catalog allows in a name."""
    return re.sub(r"[^A-Za-z0-9_.+-]", "-", text.strip()).lstrip("_.+-")
