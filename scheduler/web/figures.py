"""Results and times as people read them."""

from collections.abc import Mapping
from typing import Any

from scheduler.catalog.templates import as_text
from scheduler.models import Task


def results_of(task: Task) -> list[tuple[str, str, str]]:
    """The name, value and unit of each result, in the package's order."""
    defined = task.spec.results if task.results else {}
    return [
        (name, as_text(task.results[name]), result.unit)
        for name, result in defined.items()
        if name in task.results
    ]


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.2f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s" if minutes else f"{rest} s"
    return f"{minutes // 60} h {minutes % 60} min"


def estimate_in_words(estimate: Mapping[str, Any]) -> str:
    median, low, high = (duration(estimate[name]) for name in ("seconds", "low", "high"))
    return f"{median} ({low} to {high}; {estimate['source']})"
