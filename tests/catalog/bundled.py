"""The definitions that ship with jobferry, by name."""

from functools import cache

from scheduler.catalog import documents
from scheduler.catalog.package import Package

DEFINITIONS = {p["name"]: p for each in documents.bundled() for p in each.get("packages", [])}


@cache
def bundled(name):
    return Package.model_validate(DEFINITIONS[name])


def samples(name):
    slots = bundled(name).inputs.values()
    return [(slot.sample.name, slot.sample.text) for slot in slots if slot.sample]
