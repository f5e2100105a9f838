"""From requests to stored tasks: every check first, then one transaction."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.conf import settings
from django.contrib.auth.models import Group
from django.utils import timezone

from scheduler.actions import lanes, programs
from scheduler.actions.inputs import Inputs, save_files
from scheduler.actions.request import Program, TaskRequest
from scheduler.actions.shares import Shares
from scheduler.actions.snapshot import read_site
from scheduler.models import Definition, File, Package, State, Task, TaskInput, User
from scheduler.models.passes import FETCH, WARN, wake
from scheduler.models.rows import insert_rows
from scheduler.models.steps import MANUAL
from scheduler.models.transitions import earliest_start, enter
from scheduler.models.writing import writing
from scheduler.planning.options import Prospects
from scheduler.planning.site import Demand
from scheduler.problems import check_storable, parse, refuse, unknown, within

MOST_JSON_BYTES = 1 << 20  # of a task's parameters and metadata
HELD = MANUAL, "Held until someone starts it."
AS_GIVEN = (
    *("name", "version", "outputs", "nodes", "memory_mb", "gpus", "wall_time", "retries"),
    *("retry_delay", "preemptible", "priority", "not_before", "deadline", "launch", "tags"),
    "metadata",
)


@dataclass(frozen=True)
class Draft:
    task: Task
    inputs: list[TaskInput]
    demand: Demand


@dataclass(frozen=True)
class InStep:
    """What a task may count on because it is a workflow's."""

    definition: Definition
    free: Collection[str]  # parameters that only fill placeholders, or get their values later
    pending: bool  # it is measured only once earlier steps have given their part


class Submission:
    """The tasks of one request, all or nothing."""

    def __init__(self, user: User) -> None:
        self.user, self.shares, self.site = user, Shares(), read_site()
        self.now = timezone.now()
        self.inputs = Inputs(user)
        self.drafts: list[Draft] = []
        self._packages: dict[str, Package] = {}
        self._prospects: dict[Demand, Prospects] = {}
        self._definitions: dict[str, Definition] = {}
        self._programs: dict[tuple[str, str | None], File] = {}

    def add_all(self, requests: Sequence[Any]) -> None:
        if len(requests) > settings.MOST_TASKS_IN_REQUEST:
            most = f"{settings.MOST_TASKS_IN_REQUEST:,}"
            raise refuse("", f"Send at most {most} tasks in one request.", "too_many")
        for index, data in enumerate(requests):
            with within(index):
                self.add(data)

    def add(self, data: Any) -> None:
        draft = self.draft(data)
        self.check_possible(draft.demand)
        self.drafts.append(draft)

    def check_possible(self, demand: Demand) -> None:
        prospects = self.prospects(demand)
        if not prospects.possible:
            message = f"No resource can run this task. {prospects.why_refused()}"
            raise refuse(self._culprit(demand), message, "no_resource")

    def prospects(self, demand: Demand) -> Prospects:
        if demand not in self._prospects:
            person = self.shares.person(self.user, demand.project)
            self._prospects[demand] = Prospects(self.site, demand, person)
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
        for place, source in request.sources:
            if source.task is not None:
                words = "{task, path} names a step of the same workflow. Give {file: ID}."
                raise refuse(".".join(map(str, place)), words)
        return self.drafted(request, need_inputs)

    def definition(self, request: TaskRequest) -> Definition:
        definition = self._package(request.package).snapshot
        if request.program:
            if not self.user.has_perm("scheduler.run_own_programs"):
                raise refuse(
                    "program",
                    "Own programs take a right: ask an admin for 'Can run own programs'.",
                    "no_right",
                )
            with within("program"):
                definition = programs.with_results(definition, request.program)
        return self._definitions.setdefault(definition.digest, definition)

    def drafted(
        self, request: TaskRequest, need_inputs: bool = True, step: InStep | None = None
    ) -> Draft:
        definition = step.definition if step else self.definition(request)
        spec = definition.spec
        check_priority(self.user, request.priority)
        if spec.needs_program and need_inputs and not request.program:
            raise refuse("program", f"{spec.name} needs a `program` to run.", "required")
        free = step.free if step else ()
        if not step and (others := request.params.keys() - spec.params.keys()):
            free = others & self.inputs.placeholders_in((s for _, s in request.sources), False)
        check_size("params", request.params)
        check_size("metadata", request.metadata)
        self._check_nodes(request)
        task = Task.new(
            **{field: getattr(request, field) for field in AS_GIVEN},
            owner=self.user,
            submitted_by=self.user,
            project=self._project(request.project),
            package=spec.name,
            definition_id=definition.digest,
            method=_choose("method", request.method or spec.default_method, spec.methods),
            params=spec.parameters.complete(request.params, free),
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
        if request.program:
            task.program, task.program_run = (
                self._program(request.program),
                request.program.run or "",
            )
        inputs = self.inputs.resolve(spec, request, need_inputs, task.variables, step is not None)
        if not (step and step.pending):
            self.inputs.measure(task, spec, inputs)
        if request.launch == "manual":
            task.state, (task.reason_code, task.reason) = State.DEFINED, HELD
        elif all(entry.file for entry in inputs):
            task.ready_at = earliest_start(task, self.now)
        return Draft(task, inputs, lanes.demand_of(task, spec, self.site))

    def _program(self, program: Program) -> File:
        with within("program"):
            file = self.inputs.file(program)
            if (key := (file.sha256, program.run)) not in self._programs:
                self._programs[key] = programs.runnable(program, file)
        return self._programs[key]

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
        ready = [(d.task, d.demand) for d in self.drafts if d.task.ready_at == self.now]
        groups = lanes.sort(ready, self.site)
        with writing():
            Definition.objects.bulk_create(self._definitions.values(), ignore_conflicts=True)
            insert_rows(file for file in self._programs.values() if not file.pk)
            for task in tasks if self._programs else ():
                task.program = task.program  # now that it has an id
            lanes.assign(groups, self.site)
            enter(tasks)
            save_files(entries)
            for draft in self.drafts:
                for entry in draft.inputs:
                    entry.task_id = draft.task.pk
            insert_rows(entries)
            if any(entry.url for entry in entries):
                wake(FETCH)
            if any(task.deadline is not None for task in tasks):
                wake(WARN)
        return tasks


def check_size(field: str, value: Any) -> None:
    if value and len(json.dumps(value)) > MOST_JSON_BYTES:
        raise refuse(field, "This has at most 1 MB. Send large data as a file.", "too_large")


def check_priority(user: User, priority: str) -> None:
    if priority == "urgent" and not user.has_perm("scheduler.submit_urgent"):
        raise refuse("priority", "Urgent tasks take a right that an admin grants.", "no_right")


def _choose(field: str, name: str | None, known: Iterable[str]) -> str:
    """The known spelling of a name that was typed in any letter case."""
    if not name:
        return ""
    names = list(known)
    for each in [name] if name in names else names:
        if each.casefold() == name.strip().casefold():
            return each
    raise refuse(field, unknown(field, name, names), f"unknown_{field}")
