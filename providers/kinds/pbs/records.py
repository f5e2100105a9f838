"""The long form in which qstat -f and pbsnodes print things: a heading, then `name = value`.

It is the one form that every version has, and a bad value spoils only itself. In qstat's JSON
and XML, one odd character in anyone's job makes the whole answer unreadable.
"""

import re
from collections.abc import Mapping

from providers.interface import ProviderError

Record = Mapping[str, str]

ATTRIBUTE = re.compile(r" {4,5}([\w.-]+) = ?(.*)")


def read_records(text: str, heading: str) -> dict[str, Record]:
    """Records by the name that follows `heading`. Text that has none is not an empty listing."""
    start = re.compile(rf"{heading}(\S+)\s*")
    records: dict[str, Record] = {}
    record: dict[str, str] = {}
    # Long values go on after a tab, even in the middle of a word.
    for line in text.replace("\r\n", "\n").replace("\n\t", "").split("\n"):
        # Values can hold line breaks. So what comes first counts, and stray lines do not.
        if match := start.fullmatch(line):
            record = {}
            records.setdefault(match[1], record)
        elif match := ATTRIBUTE.fullmatch(line):
            record.setdefault(match[1], match[2].strip())
    if text.strip() and not records:
        raise ProviderError(f"PBS's answer is not a listing: {' '.join(text.split())[:200]}")
    return records
