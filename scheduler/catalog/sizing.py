"""What an input says about its own size, and the working copy that matches the grant."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from scheduler.catalog import patterns, templates
from scheduler.catalog.package import Package, Size, Slot

READ_BYTES = 16 << 20  # how much of an input is searched


def slots_to_read(package: Package) -> set[str]:
    sized = {name for name, slot in package.inputs.items() if slot.sizes}
    return sized | {feature.input for feature in package.features.values()}


def requested(package: Package, contents: Mapping[str, bytes]) -> dict[str, int]:
    """The cores and memory that the inputs ask for. Of several lines, the largest counts."""
    found: dict[str, int] = {}
    for name, content in contents.items():
        for size in package.inputs[name].sizes:
            matches = patterns.compiled(size.pattern).finditer(
                content, timeout=patterns.TIMEOUT_SECONDS
            )
            for match in matches:
                unit = patterns.text(match.groupdict().get("unit") or b"").lower()
                with suppress(ValueError, OverflowError):
                    amount = math.ceil(float(patterns.value(match)) * size.units.get(unit, 1))
                    if amount > 0:
                        found[size.sets] = max(found.get(size.sets, 0), min(amount, 10**9))
    return found


def features(package: Package, contents: Mapping[str, bytes]) -> dict[str, float]:
    """The features that could be read."""
    found: dict[str, float] = {}
    for name, feature in package.features.items():
        matches = patterns.compiled(feature.pattern).finditer(
            contents.get(feature.input, b""), timeout=patterns.TIMEOUT_SECONDS
        )
        if feature.count:
            if count := sum(1 for _ in matches):
                found[name] = count
        elif match := next(matches, None):
            with suppress(ValueError):
                found[name] = float(patterns.value(match))
    return found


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


def _rewrite(
    size: Size, content: bytes, values: templates.Values, edits: list[dict[str, Any]]
) -> bytes:
    new = templates.render(size.replace, values).encode()

    def replace(match: Any) -> bytes:
        if match[0] != new:
            edits.append({"before": patterns.text(match[0]), "after": patterns.text(new)})
        return new

    pattern = patterns.compiled(size.pattern)
    content, count = pattern.subn(replace, content, timeout=patterns.TIMEOUT_SECONDS)
    if not count and (added := templates.render(size.missing or "", values).strip()):
        edits.append({"before": "", "after": added})
        return added.encode() + b"\n" + content
    return content
