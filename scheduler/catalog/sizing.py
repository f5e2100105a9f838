"""What an input says about its own size, and the working copy that matches the grant."""

import math
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import regex

from scheduler.catalog import patterns, templates
from scheduler.catalog.package import Feature, Package, Size, Slot
from scheduler.problems import refuse

READ_BYTES = 16 << 20  # how much of an input is searched
MOST = 10**9
MOST_MATCHES = 1000  # that a feature combines
LONGEST_TEXT = 60


def slots_to_read(package: Package) -> set[str]:
    sized = {name for name, slot in package.inputs.items() if slot.sizes}
    return sized | {slot for feature in package.features.values() for slot in feature.slots}


def requested(package: Package, contents: Mapping[str, bytes]) -> dict[str, int]:
    """The cores and memory that the inputs ask for. Of several lines, the largest counts."""
    found: dict[str, int] = {}
    for name, content in contents.items():
        for size in package.inputs[name].sizes:
            matches = patterns.compiled(size.pattern).finditer(
                content, timeout=patterns.TIMEOUT_SECONDS
            )
            for match in matches:
                if amount := _asked(size, match):
                    found[size.sets] = max(found.get(size.sets, 0), amount)
    return found


def _asked(size: Size, match: "regex.Match[bytes]") -> int | None:
    """What one line needs. Its several numbers multiply for cores (a grid), and add for memory."""
    numbers = _numbers(match)
    units = [patterns.text(each).lower() for each in match.capturesdict().get("unit", [])]
    try:
        amounts = [
            # A number with no unit of its own takes the next one on the line.
            float(number) * size.units.get(next(filter(None, units[index:]), ""), 1)
            for index, number in enumerate(numbers)
        ]
        amount = math.prod(amounts) if size.sets == "cores" else sum(amounts)
        needed = math.ceil(amount * size.headroom) + size.overhead_mb
    except (ValueError, OverflowError):
        return None
    return min(needed, MOST) if amount > 0 else None


def features(package: Package, contents: Mapping[str, bytes]) -> dict[str, float | str]:
    """The features that could be read."""
    found = {}
    for name, feature in package.features.items():
        for slot in feature.slots:
            if (value := _feature(feature, contents.get(slot, b""))) is not None:
                found[name] = value
                break
    return found


def _feature(feature: Feature, content: bytes) -> float | str | None:
    every = patterns.compiled(feature.pattern).finditer(content, timeout=patterns.TIMEOUT_SECONDS)
    if feature.count:
        return sum(1 for _ in every) or None
    matches = list(islice(every, 1 if feature.combine == "first" else MOST_MATCHES))
    if feature.type == "text":
        texts = {patterns.value(match).lower() for match in matches}
        return feature_text(" ".join(sorted(texts))) or None
    with suppress(ValueError):
        total = sum(math.prod(map(float, _numbers(match))) for match in matches)
        if matches and math.isfinite(total):
            return total
    return None


def _numbers(match: "regex.Match[bytes]") -> list[str]:
    captured = match.capturesdict().get("value", [])
    return [patterns.text(each) for each in captured] or [patterns.value(match)]


def feature_text(text: str) -> str:
    return " ".join(text.lower().split())[:LONGEST_TEXT]


def check_inputs(package: Package, values: templates.Values) -> None:
    """Refuses what the package's `bad_inputs` name. A quote may come with no inputs at all."""
    for bad in package.bad_inputs:
        with suppress(templates.TemplateFailed):  # a feature that could not be read proves nothing
            if any(values["inputs"].values()) and templates.evaluate(bad.when, values):
                raise refuse("inputs", bad.reason, "bad_inputs")


def core_cap(package: Package, values: templates.Values) -> int | None:
    """The most cores that this input can use. An input that hides its size has no cap."""
    try:
        return (
            max(1, int(templates.number(package.max_cores, values))) if package.max_cores else None
        )
    except templates.TemplateFailed:
        return None


def rewrite(
    slot: Slot, content: bytes, values: templates.Values
) -> tuple[bytes, list[dict[str, Any]]]:
    """The content with its size lines set to the grant, and each change as `{before, after}`."""
    edits: list[dict[str, Any]] = []
    for size in slot.sizes:
        content = _rewrite(size, content, values, edits)
    return content, edits


def _grant(size: Size, values: templates.Values) -> int:
    if size.sets == "memory_mb_per_core":
        return int(values["memory_mb"] // values["cores"])
    return int(values[size.sets])


def _rewrite(
    size: Size, content: bytes, values: templates.Values, edits: list[dict[str, Any]]
) -> bytes:
    grant = _grant(size, values)
    usable = max(int((grant - size.overhead_mb) / size.headroom + 1e-6), grant // 10, 1)
    values = {**values, "granted": usable}
    new = templates.render(size.replace, values).encode()

    def replace(match: "regex.Match[bytes]") -> bytes:
        if size.sets != "cores" and _asked(size, match) == grant:
            return match[0]  # it may say more than its total, such as how to divide it
        if match[0] != new:
            edits.append({"before": patterns.text(match[0]), "after": patterns.text(new)})
        return new

    pattern = patterns.compiled(size.pattern)
    content, count = pattern.subn(replace, content, timeout=patterns.TIMEOUT_SECONDS)
    if not count and (added := templates.render(size.missing or "", values).strip()):
        edits.append({"before": "", "after": added})
        return added.encode() + b"\n" + content
    return content
