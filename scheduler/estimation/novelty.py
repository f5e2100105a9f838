"""A task that differs where all runs were alike, as by a new method, is not known so well."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from scheduler.estimation.runs import Case, Run
from scheduler.planning.estimate import Estimate

DOUBT = 3.0  # its range reaches at least this many times up and down
MOST_CHOICES = 8  # a text with more values, or with new ones all the time, is a name

Seen = Mapping[str, frozenset[float | str]]


def seen_in(runs: Sequence[Run]) -> Seen:
    """The values of numbers that never varied, and of texts that are one of a few choices."""
    values: dict[str, set[float | str]] = defaultdict(set)
    for run in runs:
        for name, value in run.case.traits.items():
            values[name].add(value)
    few = max(min(len(runs) // 3, MOST_CHOICES), 1)
    return {
        name: frozenset(own)
        for name, own in values.items()
        if len(own) <= (few if all(isinstance(v, str) for v in own) else 1) or name == "method"
    }


def doubted(estimate: Estimate, case: Case, seen: Seen) -> Estimate:
    for name, value in case.traits.items():
        if name in seen and value not in seen[name]:
            low, high = estimate.seconds / DOUBT, estimate.seconds * DOUBT
            source = f"{estimate.source}; none had this {name}"
            return replace(
                estimate, low=min(estimate.low, low), high=max(estimate.high, high), source=source
            )
    return estimate
