"""A task's `options`, as the pages ask for them and show them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from django import forms

from scheduler.actions.jobs import usable_resources
from scheduler.actions.submit import Submission

PREFIX = "options."
LABELS = {
    "queue": "Queue",
    "account": "Account",
    "template": "Job template",
    "exclusive": "Whole nodes",
    "nodes": "Nodes to use",
    "avoid_nodes": "Nodes to avoid",
}


class _Names(forms.CharField):
    def to_python(self, value: Any) -> Any:
        return re.findall(r"[^\s,]+", super().to_python(value) or "")


def _one_of(names: Iterable[str], otherwise: str) -> forms.Field | None:
    choices = [(name, name) for name in sorted(set(names))]
    widget = forms.Select(choices=[("", otherwise), *choices])
    return forms.CharField(widget=widget) if choices else None


def fields_for(package: str, submission: Submission) -> dict[str, forms.Field]:
    """None, unless a cluster that the person may use has the package."""
    usable = {resource.pk for resource in usable_resources(submission.user)}
    clusters = [
        at.batch
        for at in submission.site.resources
        if at.batch and at.id in usable
        if any(each.package == package.lower() for each in at.installations)
    ]
    offered = {
        "queue": _one_of((name for each in clusters for name in each.queues), "The usual one"),
        "account": forms.CharField(help_text="To charge. Empty: the usual one."),
        "template": _one_of((n for each in clusters for n in each.settings.templates), "None"),
        "nodes": _Names(help_text="Names, such as: n1, n2. Empty: any."),
        "avoid_nodes": _Names(),
        "exclusive": forms.BooleanField(help_text="No other job runs beside it."),
    }
    fields = {name: field for name, field in offered.items() if field and clusters}
    for name, field in fields.items():
        field.label, field.required = LABELS[name], False
    return {PREFIX + name: field for name, field in fields.items()}


def chosen(typed: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name in LABELS if (value := typed.get(PREFIX + name))}


def in_words(options: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [
        (label, "yes" if value is True else value if isinstance(value, str) else ", ".join(value))
        for name, label in LABELS.items()
        if (value := options.get(name))
    ]
