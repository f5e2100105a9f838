"""On what terms a task may use each resource, whatever is running there now."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from scheduler.planning.limits import limit_for, rule_for
from scheduler.planning.site import (
    Demand,
    Installation,
    Limit,
    Node,
    Person,
    Resource,
    Rule,
    Site,
)
from scheduler.problems import unknown


class Unfit(Exception):
    """The task cannot run there. The message says why."""


@dataclass(frozen=True)
class Terms:
    """The cores that a task may take on some nodes, all under one limit, rule and installation."""

    installation: Installation
    limit: Limit
    rule: Rule | None
    least: int
    most: int
    max_nodes: int


def count(number: int, thing: str) -> str:
    return f"{number} {thing}{'' if number == 1 else 's'}"


def terms_on(
    site: Site, demand: Demand, person: Person, resource: Resource
) -> tuple[dict[Terms, Sequence[Node]], list[str]]:
    """The usable nodes by their terms, and why the others are not."""
    if refusal := _refusal(demand, person, resource) or _queue_refusal(demand, resource):
        return {}, [refusal]
    usable: dict[Terms, list[int]] = {}
    reasons: dict[str, None] = {}
    queue = resource.batch.template_for(demand).queue if resource.batch else ""
    key = (queue, demand.package, demand.use_nodes, demand.avoid_nodes)
    if key not in resource.memo:
        resource.memo[key] = _kinds(demand, resource, queue)
    kinds = resource.memo[key]
    for index, kind in enumerate(kinds):
        try:
            terms = _kept_to_one_node(
                _terms(site, demand, resource, kind[0]), demand, person, resource
            )
            terms = _capped(terms, person)
            usable.setdefault(terms, []).append(index)
        except Unfit as unfit:
            reasons[str(unfit)] = None
    for indexes in usable.values():
        if (key, *indexes) not in resource.memo:
            names = {node.name for index in indexes for node in kinds[index]}
            resource.memo[key, *indexes] = [n for n in resource.nodes if n.name in names]
    return {t: resource.memo[key, *indexes] for t, indexes in usable.items()}, list(reasons)


def _kinds(demand: Demand, resource: Resource, queue: str) -> list[list[Node]]:
    """The nodes that must have the same terms."""
    lists = [frozenset(demand.use_nodes), frozenset(demand.avoid_nodes)]
    lists += (each.nodes for each in resource.installations if each.package == demand.package)
    lists = list(filter(None, lists))
    kinds: dict[tuple[object, ...], list[Node]] = {}
    for node in resource.nodes_of(queue):
        kinds.setdefault((node.software, *(node.name in each for each in lists)), []).append(node)
    return list(kinds.values())


def _capped(terms: Terms, person: Person) -> Terms:
    for whose, cap in person.caps:
        if cap and cap < terms.least:
            raise Unfit(
                f"it needs {terms.least} cores, and {whose} may hold only {cap} at one time"
            )
        if cap and cap < terms.most:
            terms = replace(terms, most=cap)
    return terms


def _refusal(demand: Demand, person: Person, resource: Resource) -> str:
    if demand.resource not in ("", resource.name):
        return f"the task asks for the resource {demand.resource}"
    versions = [each.version for each in resource.installations if each.package == demand.package]
    if not versions:
        return f"{demand.package} is not installed there"
    if not any(map(demand.takes, versions)):
        has = ", ".join(version or "one without a number" for version in versions)
        return f"version {demand.version} is not installed there (it has {has})"
    return why_barred(person, resource.groups, resource.trusted_groups)


def why_barred(
    person: Person, groups: frozenset[str] | None, trusted_groups: frozenset[str] | None
) -> str:
    """Empty if the person may use a resource that is kept for these. None keeps no one out."""
    if person.superuser:
        return ""
    if groups is not None and not groups & person.groups:
        return "it is kept for groups that you are not in"
    if trusted_groups is not None and not trusted_groups & person.groups:
        return "it cannot fully confine tasks, so only superusers and its trusted groups may use it"
    return ""


def _queue_refusal(demand: Demand, resource: Resource) -> str:
    batch = resource.batch
    if batch is None:
        named = (demand.queue or demand.template) and not demand.resource
        return "it has no queues or templates" if named else ""
    if demand.template and demand.template not in batch.settings.templates:
        return clause(unknown("template", demand.template, batch.settings.templates))
    chosen = batch.template_for(demand)
    # A queue that is missing from the resource's own settings is its admin's to mend.
    if batch.queues and chosen.queue not in (batch.settings.queue, *batch.queues):
        return clause(unknown("queue", chosen.queue, batch.queues))
    if (
        demand.wall_time
        and (most := batch.capped(chosen.queue, demand.wall_time)) < demand.wall_time
    ):
        name = chosen.queue or batch.default_queue
        return f"the queue {name} allows a wall time of at most {most:.0f} s"
    return ""


def clause(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:].rstrip(".")


def _kept_to_one_node(terms: Terms, demand: Demand, person: Person, resource: Resource) -> Terms:
    """Ranks that a batch system starts cannot be confined."""
    batch = resource.batch
    if batch is None:
        return terms
    trusted = batch.trusts(person)
    several = (demand.nodes or 1) > 1
    if several and not batch.spans_nodes:
        raise Unfit("its jobs have one node")
    if not trusted and (several or (terms.installation.spreads and demand.ranks)):
        raise Unfit(
            "ranks that a batch system starts cannot be confined, so only superusers and its "
            "trusted groups may run across its nodes or through srun"
        )
    return terms if trusted and batch.spans_nodes else replace(terms, max_nodes=1)


def _terms(site: Site, demand: Demand, resource: Resource, node: Node) -> Terms:
    if node.name in demand.avoid_nodes or (demand.use_nodes and node.name not in demand.use_nodes):
        raise Unfit("the task's options leave out its nodes")
    installation = _installation(demand, resource, node)
    limit, rule = limit_for(site, demand.package, node), rule_for(site, demand, resource, node)
    if rule and rule.ban:
        raise Unfit(f"the launch rule {rule.name!r} bans it")
    if not (limit.max_cores and limit.max_nodes):
        raise Unfit(f"{limit.label} forbids it")
    least = max(demand.min_cores, demand.nodes or 1)
    if (demand.nodes or 1) > limit.max_nodes:
        raise Unfit(f"it asks for {demand.nodes} nodes, more than {limit.label} allows")
    if least > limit.max_cores:
        raise Unfit(f"it asks for {least} cores, more than {limit.label} allows")
    most = min(limit.max_cores, demand.max_cores or limit.max_cores)
    if rule and rule.cores:
        if rule.cores < least:
            gives = count(rule.cores, "core")
            raise Unfit(
                f"it asks for {least} cores, but the launch rule {rule.name!r} gives {gives}"
            )
        least = most = min(most, rule.cores)
    elif rule and rule.all_free_cores:
        least = max(least, min(rule.min_cores, most))
    return Terms(installation, limit, rule, least, most, 1 if demand.one_node else limit.max_nodes)


def _installation(demand: Demand, resource: Resource, node: Node) -> Installation:
    for each in resource.installations:
        if (
            each.package == demand.package
            and demand.takes(each.version)
            and (not each.nodes or node.name in each.nodes)
        ):
            return each
    raise Unfit(f"{demand.package} is not installed on the node {node.name}")
