"""Slurm's short form for lists of nodes."""

import re

MOST = 200_000  # more nodes than any cluster has, so that a wild range cannot fill the memory
HOST = r"(?:[\w.-]|\[\d{1,9}(?:-\d{1,9})?(?:,\d{1,9}(?:-\d{1,9})?)*\])+"


def expand(text: str) -> list[str]:
    """The names in a list like `n[01-03,7]x[1-2],gpu1`. Anything else, like `(null)`, has none."""
    if not re.fullmatch(rf"{HOST}(?:,{HOST})*", text, re.ASCII):
        return []
    found: list[str] = []
    for host in re.findall(HOST, text):
        names = [""]
        for index, part in enumerate(re.split(r"[][]", host)):
            endings = _numbers(part) if index % 2 else [part]
            if not endings or len(found) + len(names) * len(endings) > MOST:
                return []
            names = [name + ending for name in names for ending in endings]
        found += names
    return found


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for one in ranges.split(","):
        first, _, last = one.partition("-")
        span = range(int(first), int(last or first) + 1)
        if not span or len(numbers) + len(span) > MOST:
            return []
        numbers += (str(number).zfill(len(first)) for number in span)
    return numbers
