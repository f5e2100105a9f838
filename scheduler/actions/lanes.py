"""Sorts queued tasks into lanes, so that a pass reads the head of each and not the whole queue."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any, NamedTuple

from scheduler.actions.estimates import at_least_cores
from scheduler.catalog.package import Package
from scheduler.models import Lane, Priority, Task
from scheduler.models.packages import digest_of
from scheduler.models.prepared import selecting
from scheduler.models.rows import insert_rows, update_rows
from scheduler.planning.estimate import Estimate
from scheduler.planning.limits import fact
from scheduler.planning.site import Demand, Site

STEP = 1.2  # the ratio by which the times of a lane's tasks may differ
BRIEF_SECONDS = 0.5  # all shorter times are alike

Estimated = tuple[Task, Demand, Estimate | None]

_of_kin = selecting(lambda kin: Lane.objects.filter(kin=kin))


class Likeness(NamedTuple):
    """What the tasks of a lane share."""

    owner: int
    priority: str
    definition: str
    demand: Demand
    size: int
    path: int


class Alike(NamedTuple):
    tasks: list[Task]
    estimate: Estimate | None  # of the first
    seconds: list[float]  # of each, if they have estimates


def tested_facts(site: Site, package: str) -> list[str]:
    return sorted({r.fact for r in site.rules if r.fact and r.package in ("", package.lower())})


def is_stale(lane: Lane, site: Site) -> bool:
    """Launch rules now test other parameters, so its tasks may no longer be alike."""
    return bool(lane.tested_facts != tested_facts(site, lane.demand["package"]))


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
        project=task.project_id or 0,
        preemptible=task.preemptible,
        deadline=task.due if task.priority == Priority.URGENT else None,
    )


def stored_demand(lane: Lane) -> Demand:
    fields: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in lane.demand.items()
    }
    return Demand(**fields)


def sort(tasks: Sequence[tuple[Task, Demand]], site: Site) -> dict[Likeness, Alike]:
    """It asks the estimator, and changes nothing."""
    figures = zip(tasks, at_least_cores(site, tasks), strict=True)
    return by_likeness((task, demand, estimate) for (task, demand), estimate in figures)


def by_likeness(tasks: Iterable[Estimated]) -> dict[Likeness, Alike]:
    groups: dict[Likeness, Alike] = {}
    for task, demand, estimate in tasks:
        size, path = size_of(estimate), _grade(task.after_seconds)
        likeness = Likeness(task.owner_id, task.priority, task.definition_id, demand, size, path)
        alike = groups.get(likeness) or groups.setdefault(likeness, Alike([], estimate, []))
        alike.tasks.append(task)
        if estimate:
            alike.seconds.append(estimate.seconds)
    return groups


def size_of(estimate: Estimate | None) -> int:
    return _grade(estimate.seconds) if estimate else 0


def _grade(seconds: float) -> int:
    return math.ceil(math.log(seconds / BRIEF_SECONDS, STEP)) if seconds > BRIEF_SECONDS else 0


def assign(groups: dict[Likeness, Alike], site: Site) -> None:
    """Set each task's lane, without saving the task. Call it inside `writing`."""
    of_kin, new, renewed = cache(_of_kin), [], []
    for likeness, (tasks, estimate, _) in groups.items():
        owner, priority, definition, demand, size, path = likeness
        fields = {
            "owner_id": owner,
            "priority": priority,
            "demand": vars(demand),
            "tested_facts": tested_facts(site, demand.package),
        }
        kin = digest_of([definition, fields])
        key = digest_of([kin, size, path])
        lane = next((each for each in of_kin(kin) if each.key == key), None)
        if lane is None:
            new.append(
                lane := Lane(key=key, kin=kin, after_seconds=tasks[0].after_seconds, **fields)
            )
            _inherit_pace(lane, of_kin(kin), estimate)
        if _differs(estimate, stored_estimate(lane.estimate)):
            lane.estimate = estimate and asdict(estimate)
            if lane.pk:
                renewed.append(lane)
        for task in tasks:
            task.lane = lane
    insert_rows(new)
    update_rows(renewed, ["estimate"])
    for task in (task for alike in groups.values() for task in alike.tasks) if new else ():
        task.lane = task.lane  # now that it has an id


def _differs(estimate: Estimate | None, stored: Estimate | None) -> bool:
    """By enough to be worth a write."""
    if estimate is None or stored is None:
        return estimate is not stored
    return abs(estimate.seconds - stored.seconds) > 0.1 * stored.seconds + 0.1


def _inherit_pace(lane: Lane, kin: Iterable[Lane], estimate: Estimate | None) -> None:
    """The next step of a chain is as short as the last, unless its estimate says otherwise."""
    for other in sorted(
        (each for each in kin if each.recent_at), key=lambda each: each.recent_at or 0
    ):
        if estimate is None or estimate.seconds <= 2 * (other.recent_seconds or 0) + 1:
            lane.recent_seconds, lane.recent_at = other.recent_seconds, other.recent_at


def stored_estimate(fields: dict[str, Any] | None) -> Estimate | None:
    return Estimate(**fields) if fields else None
