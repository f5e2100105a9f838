"""Regular expressions over the bytes of inputs and outputs. `^` and `$` match at each line."""

from functools import lru_cache

import regex

TIMEOUT_SECONDS = 5  # on what a user sends; a pattern that backtracks must not hold a worker


@lru_cache(maxsize=4096)
def compiled(pattern: str) -> "regex.Pattern[bytes]":
    return regex.compile(pattern.encode(), regex.MULTILINE)


def check(pattern: str) -> str:
    try:
        compiled(pattern)
    except regex.error as error:
        raise ValueError(f"{pattern!r} is not a valid regular expression: {error}") from None
    return pattern


def text(data: bytes) -> str:
    return data.decode(errors="replace").replace("\0", "")


def value(match: "regex.Match[bytes]") -> str:
    """The group named `value`, or else the first group that matched, or else the whole match."""
    groups = [match.groupdict().get("value"), *match.groups(), match[0]]
    return text(next(group for group in groups if group is not None)).strip()
