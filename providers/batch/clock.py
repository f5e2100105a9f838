"""Lengths of time, as batch systems write them."""

import math
import re

# Days need all three other fields after a colon, or "1:02:03" could be read in two ways.
CLOCK = re.compile(
    r"(?:(\d{1,9})(?:-|:(?=\d+:\d+:)))?(?:(?:(\d{1,12}):)?(\d{1,12}):)?(\d{1,12}(?:\.\d+)?)",
    re.ASCII,
)


def as_clock(seconds: float) -> str:
    """HH:MM:SS with any number of hours, rounded up so that a job never gets less than it asks."""
    minutes, rest = divmod(math.ceil(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest:02}"


def clock_seconds(text: str) -> float | None:
    """Read [[H:]M:]S, with or without a leading "D-" or "D:". None for all else, like INFINITY."""
    match = CLOCK.fullmatch(text.strip())
    if not match:
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
