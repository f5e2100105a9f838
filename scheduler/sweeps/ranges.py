"""Ranges such as `0-9,20,40-49:3` and `-0.5-0.5:0.25`. They are counted without being listed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from scheduler.problems import refuse

MOST_PARTS = 100_000
_NUMBER = r"[-+]?(?:\d{1,18}(?:\.\d{1,18})?|\.\d{1,18})(?:[eE][-+]?\d{1,2})?"
_PART = re.compile(rf"({_NUMBER})(?: *(?:-|\.\.) *({_NUMBER})(?: *: *({_NUMBER}))?)?", re.ASCII)
_DASHES = str.maketrans("–−", "--")
_FORMS = "Write it as 1-100, 0-9,20,40-49 or, with a step, 0.5-2:0.25."


@dataclass(frozen=True)
class Span:
    first: Fraction
    step: Fraction
    size: int
    whole: bool

    def __iter__(self) -> Iterator[int | float]:
        scale = self.first.denominator * self.step.denominator
        first, step = int(self.first * scale), int(self.step * scale)
        numbers = range(first, first + step * self.size, step)
        return iter(numbers) if self.whole else (number / scale for number in numbers)


def parse(text: str) -> list[Span]:
    parts = [part.strip() for part in text.translate(_DASHES).split(",", MOST_PARTS)]
    if len(parts) > MOST_PARTS:
        raise refuse("", f"A range has at most {MOST_PARTS:,} parts. Give a list.", "bad_range")
    return [_span(part) for part in parts]


def _span(part: str) -> Span:
    match = _PART.fullmatch(part)
    if not match:
        raise refuse("", f"{part[:50]!r} is not a range. {_FORMS}", "bad_range")
    first, last, step = map(Fraction, (match[1], match[2] or match[1], match[3] or "1"))
    whole = not any(mark in number for number in match.groups("") for mark in ".eE")
    if step <= 0:
        raise refuse("", f"The step of {part!r} must be above zero.", "bad_range")
    if last < first:
        # With decimal commas, 1,5-2,5 would have the part 5-2.
        words = (
            f"{part!r} runs backwards. Put the lower end first, and write decimals with a point."
        )
        raise refuse("", words, "bad_range")
    if match[2] and not (whole or match[3]):
        raise refuse("", f"{part!r} has decimals, so it needs a step: {part}:0.1", "bad_range")
    return Span(first, step, (last - first) // step + 1, whole)


def size_of(spans: list[Span]) -> int:
    return sum(span.size for span in spans)


def values_of(spans: list[Span]) -> list[int | float]:
    return [value for span in spans for value in span]
