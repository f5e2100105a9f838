"""Sorts queued tasks into lanes, so that a pass reads the head of each and not the whole queue."""

from collections.abc import Iterable
from typing import Any

from scheduler.catalog.package import Package
from scheduler.models import Lane, Task
from scheduler.models.packages import digest_of
from scheduler.models.prepared import selecting
from scheduler.models.rows import insert_rows
from scheduler.planning.limits import fact
from scheduler.planning.site import Demand, Site

_with_key = selecting(lambda key: Lane.objects.filter(key=key))


def tested_facts(site: Site, package: str) -> list[str]:
    return sorted({r.fact for r in site.rules if r.fact and r.package in ("", package.lower())})


def demand_of(task: Task, spec: Package, site: Site) -> Demand:
    """What the task asks for goes before what its input says, and that before the package."""
    sizing, options = task.sizing, task.options
    least = task.min_cores or 1
    wanted = task.max_cores or (sizing.get("cores") and max(sizing["cores"], least))
    memories = [  # in all, or for each core
        (task.memory_mb, 0),
        (sizing.get("memory_mb"), 0),
        (0, sizing.get("memory_mb_per_core")),
        (0, spec.memory_mb_per_core),
        (spec.memory_mb, 0),
    ]
    memory = next(filter(any, memories), (0, 0))
    tested = tested_facts(site, task.package)
    facts = {fact(name, value) for name, value in task.params.items()} if tested else set()
    return Demand(
        package=task.package.lower(),
        method=task.method,
        version=task.version,
        facts=tuple(each for each in tested if each in facts),
        min_cores=least,
        max_cores=min(filter(None, [wanted, sizing.get("core_cap")]), default=None),
        nodes=task.nodes,
        one_node=spec.parallel == "threads",
        memory_mb=memory[0] or 0,
        memory_mb_per_core=memory[1] or 0,
        gpus=task.gpus,
        resource=task.resource,
        exclusive=options.get("exclusive", False),
        use_nodes=tuple(options.get("nodes", ())),
        avoid_nodes=tuple(options.get("avoid_nodes", ())),
        ranks=spec.parallel == "mpi",
        wall_time=task.wall_time,
        queue=options.get("queue", ""),
        account=options.get("account", ""),
        template=options.get("template", ""),
        alone=task.alone,
        shunned=tuple(task.failed_on),
    )


def stored_demand(lane: Lane) -> Demand:
    fields: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in lane.demand.items()
    }
    return Demand(**fields)


def assign(tasks: Iterable[tuple[Task, Demand]], site: Site) -> None:
    """Set each task's lane, without saving the task. Call it inside `writing`."""
    members: dict[tuple[int, str, str, Demand], list[Task]] = {}
    for task, demand in tasks:
        members.setdefault((task.owner_id, task.priority, task.definition_id, demand), []).append(
            task
        )
    wanted = {}
    for (owner, priority, definition, demand), alike in members.items():
        fields = {
            "owner_id": owner,
            "priority": priority,
            "demand": vars(demand),
            "tested_facts": tested_facts(site, demand.package),
        }
        wanted[digest_of([definition, fields])] = fields, alike
    stored = {key: lane for key in wanted for lane in _with_key(key)}
    new = {key: Lane(key=key, **fields) for key, (fields, _) in wanted.items() if key not in stored}
    insert_rows(new.values())
    for key, (_, alike) in wanted.items():
        for task in alike:
            task.lane = stored.get(key) or new[key]
