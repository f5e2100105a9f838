"""From requests to stored tasks: every check first, then one transaction."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.conf import settings
from django.contrib.auth.models import Group
from django.utils import timezone

from scheduler.actions import lanes
from scheduler.actions.inputs import Inputs, save_files
from scheduler.actions.request import TaskRequest
from scheduler.actions.snapshot import read_person, read_site
from scheduler.models import Definition, Package, State, Task, TaskInput, User
from scheduler.models.passes import FETCH, wake
from scheduler.models.rows import insert_rows
from scheduler.models.transitions import earliest_start, enter
from scheduler.models.writing import writing
from scheduler.planning.options import Prospects
from scheduler.planning.site import Demand
from scheduler.problems import check_storable, parse, refuse, unknown, within

MOST_JSON_BYTES = 1 << 20  # of a task's parameters and metadata
HELD = "manual_start", "Held until someone starts it."
AS_GIVEN = (
    *("name", "version", "outputs", "nodes", "memory_mb", "gpus", "wall_time", "retries"),
    *("preemptible", "priority", "not_before", "deadline", "launch", "tags", "metadata"),
)


@dataclass(frozen=True)
class Draft:
    task: Task
    inputs: list[TaskInput]
    demand: Demand


class Submission:
    """The tasks of one request, all or nothing."""

    def __init__(self, user: User) -> None:
        self.user, self.person, self.site = user, read_person(user), read_site()
        self.now = timezone.now()
        self.inputs = Inputs(user)
        self.drafts: list[Draft] = []
        self._packages: dict[str, Package] = {}
        self._prospects: dict[Demand, Prospects] = {}

    def add_all(self, requests: Sequence[Any]) -> None:
        if len(requests) > settings.MOST_TASKS_IN_REQUEST:
            most = f"{settings.MOST_TASKS_IN_REQUEST:,}"
            raise refuse("", f"Send at most {most} tasks in one request.", "too_many")
        for index, data in enumerate(requests):
            with within(index):
                self.add(data)

    def add(self, data: Any) -> None:
        draft = self.draft(data)
        prospects = self.prospects(draft.demand)
        if not prospects.possible:
            message = f"No resource can run this task. {prospects.why_refused()}"
            raise refuse(self._culprit(draft.demand), message, "no_resource")
        self.drafts.append(draft)

    def prospects(self, demand: Demand) -> Prospects:
        if demand not in self._prospects:
            self._prospects[demand] = Prospects(self.site, demand, self.person)
        return self._prospects[demand]

    def _culprit(self, demand: Demand) -> str:
        """The field without which the task could run."""
        for field, relaxed in demand.relaxations():
            if self.prospects(relaxed).possible:
                return field
        return "package"

    def draft(self, data: Any, need_inputs: bool = True) -> Draft:
        check_storable(data)
        request = parse(TaskRequest, data)
        package = self._package(request.package)
        spec = package.spec
        if request.priority == "urgent" and not self.user.has_perm("scheduler.submit_urgent"):
            raise refuse("priority", "Urgent tasks take a right that an admin grants.", "no_right")
        for field in ("params", "metadata"):
            if (value := getattr(request, field)) and len(json.dumps(value)) > MOST_JSON_BYTES:
                raise refuse(
                    field, "This has at most 1 MB. Send large data as a file.", "too_large"
                )
        self._check_nodes(request)
        task = Task.new(
            **{field: getattr(request, field) for field in AS_GIVEN},
            owner=self.user,
            submitted_by=self.user,
            project=self._project(request.project),
            package=package.name,
            definition_id=package.snapshot.digest,
            method=_choose("method", request.method or spec.default_method, spec.methods),
            params=spec.parameters.complete(request.params),
            min_cores=request.cores.min if request.cores else None,
            max_cores=request.cores.max if request.cores else None,
            resource=_choose("resource", request.resource, (r.name for r in self.site.resources)),
            options=request.options.model_dump(exclude_unset=True),
            state=State.QUEUED,
            created_at=self.now,
            waiting_since=self.now,
        )
        if not spec.steps_for(task.method):
            raise refuse("method", f"Choose a method: {', '.join(spec.methods)}.", "required")
        inputs = self.inputs.resolve(spec, request, need_inputs)
        self.inputs.measure(task, spec, inputs)
        if request.launch == "manual":
            task.state, (task.reason_code, task.reason) = State.DEFINED, HELD
        elif all(entry.file for entry in inputs):
            task.ready_at = earliest_start(task, self.now)
        return Draft(task, inputs, lanes.demand_of(task, spec, self.site))

    def _package(self, name: str) -> Package:
        if name not in self._packages:
            package = Package.objects.filter(name__iexact=name.strip()).first()
            if package is None:
                known = Package.objects.values_list("name", flat=True)
                raise refuse("package", unknown("package", name, known), "unknown_package")
            if package.spec.superusers_only and not self.user.is_superuser:
                raise refuse("package", f"Only superusers may run {package}.", "no_right")
            self._packages[name] = package
        return self._packages[name]

    @cached_property
    def projects(self) -> dict[str, Group]:
        groups = Group.objects if self.user.is_superuser else self.user.groups
        return {group.name: group for group in groups.all()}

    def _project(self, name: str) -> Group | None:
        return self.projects[_choose("project", name, self.projects)] if name else None

    def _check_nodes(self, request: TaskRequest) -> None:
        for field in ("nodes", "avoid_nodes"):
            if names := getattr(request.options, field):
                known = {name for each in self.site.resources for name in each.node_named}
                for name in set(names) - known:
                    raise refuse(f"options.{field}", unknown("node", name, known), "unknown_node")

    def store(self) -> list[Task]:
        entries = [entry for draft in self.drafts for entry in draft.inputs]
        tasks = [draft.task for draft in self.drafts]
        with writing():
            definitions = [package.snapshot for package in self._packages.values()]
            Definition.objects.bulk_create(definitions, ignore_conflicts=True)
            ready = ((d.task, d.demand) for d in self.drafts if d.task.ready_at == self.now)
            lanes.assign(ready, self.site)
            enter(tasks)
            save_files(entries)
            for draft in self.drafts:
                for entry in draft.inputs:
                    entry.task = draft.task
            insert_rows(entries)
            if any(entry.url for entry in entries):
                wake(FETCH)
        return tasks


def _choose(field: str, name: str | None, known: Iterable[str]) -> str:
    """The known spelling of a name that was typed in any letter case."""
    if not name:
        return ""
    names = list(known)
    for each in [name] if name in names else names:
        if each.casefold() == name.strip().casefold():
            return each
    raise refuse(field, unknown(field, name, names), f"unknown_{field}")
