"""Applies and exports the whole catalog."""

from typing import Any

from scheduler.actions import entries
from scheduler.actions.inspect import inspect_new
from scheduler.models.writing import writing
from scheduler.problems import refuse, unknown, within

# In the order in which they can name each other.
SECTIONS: dict[str, type[entries.Entry]] = {
    "resources": entries.ResourceEntry,
    "nodes": entries.NodeEntry,
    "downtimes": entries.DowntimeEntry,
    "packages": entries.PackageEntry,
    "installations": entries.InstallationEntry,
    "pack_limits": entries.PackLimitEntry,
    "launch_rules": entries.LaunchRuleEntry,
    "fair_shares": entries.FairShareEntry,
}


def apply(document: Any) -> dict[str, int]:
    """All or nothing. An entry replaces the one with the same key. Gives counts by section."""
    write(document)
    inspect_new()
    return {section: len(listed) for section, listed in document.items() if listed}


def write(document: Any) -> None:
    if not isinstance(document, dict):
        raise refuse("", f"A catalog is a mapping with some of: {', '.join(SECTIONS)}.")
    for section, listed in document.items():
        if section not in SECTIONS:
            raise refuse(section, unknown("section", section, SECTIONS))
        if not isinstance(listed or [], list):
            raise refuse(section, "Give a list of entries, each starting with '-'.")
    with writing():
        for section, kind in SECTIONS.items():
            written: set[int] = set()
            for number, data in enumerate(document.get(section) or [], 1):
                with within(f"{section}[{label(kind, data) or f'entry {number}'}]"):
                    values = kind.values(data)
                    row = kind.find(values)
                    if row and row.pk in written:
                        raise refuse("", f"This is given twice; entry {number} is the second.")
                    written.add(kind.write(values, row).pk)


def label(kind: type[entries.Entry], data: Any) -> str:
    given = data if isinstance(data, dict) else {}
    return ", ".join(str(given[name]) for name in kind.key if given.get(name))


def export() -> dict[str, Any]:
    return {
        section: [kind.export(row) for row in kind.rows()]
        for section, kind in SECTIONS.items()
        if section != "nodes"  # resources carry them
    }
