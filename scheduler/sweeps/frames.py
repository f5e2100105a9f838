"""The frames of an XYZ file: each is a count of atoms, a title, and a line for each atom."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from scheduler.problems import refuse

_NAMED = re.compile(rb"(?i)(?<![\w-])(?:energy|e)\s*[:= ]\s*([-+]?\d+(?:\.\d*)?(?:[ED][-+]?\d+)?)")
_BARE = re.compile(rb"(?i)(?<!\S)[-+]?\d+\.\d+(?:[ED][-+]?\d+)?(?!\S)")


@dataclass(frozen=True)
class Frame:
    number: int  # from 1
    content: bytes
    title: bytes

    @property
    def energy(self) -> float:
        """The number that is named so, or the only decimal, or the only negative one."""
        found = _NAMED.findall(self.title)[:1] or _BARE.findall(self.title)
        numbers = [float(each.upper().replace(b"D", b"E")) for each in found]
        likely = numbers if len(numbers) == 1 else [each for each in numbers if each < 0]
        if len(likely) != 1:
            raise refuse("", f"The title line of frame {self.number} has no clear energy.")
        return likely[0]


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
