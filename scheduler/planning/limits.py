"""Which pack limit and which launch rule hold for a task on a node."""

import re
from collections.abc import Iterable
from contextlib import suppress

from scheduler.planning.site import Demand, Limit, Node, Resource, Rule, Site

FALLBACK = Limit("", frozenset(), 1, 1, "the default pack limit (1 core, 1 node)")


def software_tags(typed: str | Iterable[str]) -> list[str]:
    """Software is split on white space, commas and semicolons, in any letter case."""
    text = typed if isinstance(typed, str) else " ".join(typed)
    return sorted(set(re.findall(r"[^\s,;]+", text.lower())))


def fact(parameter: str, value: object) -> str:
    """One spelling for a parameter's value, whether a task gave it or a rule."""
    text = str(value).strip().lower()
    with suppress(ValueError):
        text = repr(float(text))
    return f"{parameter}={text}"


def limit_for(site: Site, package: str, node: Node) -> Limit:
    """The fitting row that lists the most software; a tie goes to more cores."""
    for rows in (site.limits.get(package, ()), site.limits.get("", ())):
        if fitting := [row for row in rows if row.software <= node.software]:
            return max(fitting, key=lambda row: (len(row.software), row.max_cores, row.max_nodes))
    return FALLBACK


def rule_for(site: Site, demand: Demand, resource: Resource, node: Node) -> Rule | None:
    """A ban wins, then the first match."""
    matching = [
        rule
        for rule in site.rules
        if rule.package in ("", demand.package)
        and (not rule.methods or demand.method.lower() in rule.methods)
        and (not rule.fact or rule.fact in demand.facts)
        and rule.resource in ("", resource.name)
        and rule.provider in ("", resource.provider)
        and rule.software <= node.software
    ]
    return next((rule for rule in matching if rule.ban), matching[0] if matching else None)
