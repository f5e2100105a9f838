"""The frames of an XYZ file: each is a count of atoms, a title, and a line for each atom."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from scheduler.problems import refuse

_NUMBER = rb"[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
_ALONE = re.compile(rb"\s*([-+]?\d+\.\d+(?:[eE][-+]?\d+)?)(?!\S)")  # as CREST writes it
_NAMED = re.compile(rb"(?i)(?<![\w-])(?:energy|e)\s*[:= ]\s*(" + _NUMBER + rb")")


@dataclass(frozen=True)
class Frame:
    number: int  # from 1
    content: bytes
    title: bytes

    @property
    def energy(self) -> float:
        match = _NAMED.search(self.title) or _ALONE.match(self.title)
        if not match:
            raise refuse("", f"Frame {self.number} has no energy on its title line.")
        return float(match[1])


def split(lines: Iterable[bytes]) -> Iterator[Frame]:
    rest, number = iter(lines), 0
    for head in rest:
        if head.strip() in (b"", b">"):  # ORCA parts the frames of a scan with the second
            continue
        number += 1
        if not re.fullmatch(rb"\s*0*[1-9]\d{0,8}\s*", head):
            raise refuse("", f"Frame {number} does not start with its number of atoms.")
        body = list(islice(rest, int(head) + 1))
        if len(body) <= int(head) or any(len(line.split()) < 4 for line in body[1:]):
            raise refuse("", f"Frame {number} does not have its {int(head)} atoms.")
        yield Frame(number, b"".join([head, *body]).rstrip(b"\r\n") + b"\n", body[0])
