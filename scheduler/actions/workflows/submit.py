"""From a workflow's request to stored steps: every check first, then one transaction."""

import random
from collections import defaultdict
from dataclasses import replace
from typing import Any

from scheduler.actions.estimates import at_least_cores
from scheduler.actions.submit import Draft, Submission
from scheduler.actions.workflows import graph, versions
from scheduler.actions.workflows.expanding import join
from scheduler.actions.workflows.graph import Entry, in_step
from scheduler.actions.workflows.maker import Maker
from scheduler.actions.workflows.request import MOST_TASKS, WorkflowRequest
from scheduler.actions.workflows.review import waiting_for
from scheduler.actions.workflows.sweeping import Sweeper, too_many
from scheduler.catalog.package import Package
from scheduler.models import Event, Link, Step, User, Workflow
from scheduler.models.passes import PLAN, wake
from scheduler.models.rows import insert_rows, update_rows
from scheduler.models.writing import writing
from scheduler.planning.site import Demand
from scheduler.problems import check_storable, parse, refuse, unknown, within
from scheduler.sweeps import axes

UNKNOWN_STEP_SECONDS = 60.0


class WorkflowSubmission:
    def __init__(self, user: User, data: Any) -> None:
        check_storable(data)
        self.request, self.submission = parse(WorkflowRequest, data), Submission(user)
        self.entries = graph.read(self.request)
        self.steps: dict[str, Step] = {}
        self._sizes: dict[str, int] = {}  # as far as they are known
        self._room = MOST_TASKS
        self._firsts: dict[str, Draft] = {}
        for entry in self.entries:
            with in_step(entry.name, entry.field):
                step = self.steps[entry.name] = self._step(entry)
                first = self._firsts[entry.name] = self._maker(entry, step).draft(1)
                self.submission.check_possible(first.demand)
        self._pin_versions()
        for entry in self.entries:
            if entry.request.sweep:
                with in_step(entry.name, entry.field):
                    self._check_rows(entry)
        self._trace_paths()

    def _maker(self, entry: Entry, step: Step) -> Maker:
        return Maker(self.submission, step, entry.request)

    def _step(self, entry: Entry) -> Step:
        request, each = entry.request, entry.request.each
        definition = self.submission.definition(request)
        sweeper = Sweeper(request, definition.spec, self.submission.inputs)
        # A fan-out that is not known yet makes one task at least.
        origins = (self._sizes[each.task] if each.paired else each.best or 1) if each else 1
        with within("sweep"):
            own = sweeper.axes(request.sweep, self._room // origins) if request.sweep else []
        self._sizes[entry.name] = origins * axes.size(own)
        self._room -= self._sizes[entry.name]
        if self._room < 0:
            raise too_many(MOST_TASKS - self._room)
        keys = [key for axis in own for key in axis["columns"]]
        self._check_names(entry, definition.spec, sweeper.free, keys)
        swept = [key.removeprefix("params.") for key in keys if key.startswith("params.")]
        # A molecule's charge must follow it from step to step.
        earlier = self.steps[each.task].swept if each else []
        inherited = [name for name in earlier if name not in (*swept, *request.params)]
        step = Step.new(
            name=entry.name,
            request={k: v for k, v in entry.data.items() if k not in ("sweep", "after")},
            definition=definition,
            version=request.version,
            final=entry.final,
            after_failures=request.after_failures,
            waits=bool(entry.after),
            refers=bool(entry.final or request.results or any(request.taken)),
            gathers=entry.gathers,
            numbered=entry.numbered,
            axes=own,
            swept=swept + inherited,
            paired=bool(each and each.paired and each.task not in request.after),
            size=None if each else axes.size(own),
            due=bool(own) and not each,
            stirred=bool(each) or request.launch == "manual",
        )
        if entry.after:
            step.gate_code, step.gate_reason = waiting_for(entry.after[0])
        return step

    def _check_names(self, entry: Entry, spec: Package, free: set[str], swept: list[str]) -> None:
        """Those that no draft would check before the earlier steps have run."""
        request, each = entry.request, entry.request.each
        for name in request.params.keys() - spec.params.keys() - free:
            words = unknown("parameter", name, spec.params)
            raise refuse(f"params.{name}", words, "unknown_parameter")
        wanted = {f"params.{name}": (r.task, r.result) for name, r in request.results.items()}
        wanted |= {"each.by": (each.task, each.by)} if each and each.by else {}
        for field, (earlier, result) in wanted.items():
            if result not in (known := self.steps[earlier].definition.spec.results):
                raise refuse(field, unknown(f"result of {earlier} called", result, known))
        taken = {f"{kind}.{slot}" for (kind, slot), _ in request.taken}
        for key in sorted((taken | wanted.keys()).intersection(swept)):
            raise refuse(key, "This is both varied and taken from an earlier step.")
        if each is None:
            return
        empty = [s for s in spec.inputs if s not in request.inputs and f"inputs.{s}" not in swept]
        if each.path and (each.input or not each.rename):
            slot = each.input or next(iter(empty), "")
            if slot not in empty:
                cure = "Name one with `input`, or put the file beside them with `as`."
                raise refuse("each", f"{spec.name} has no free input {slot or 'for it'}. {cure}")
            entry.data["each"] = entry.data["each"] | {"input": slot}
            empty.remove(slot)
        for slot in (slot for slot in empty if spec.inputs[slot].required):
            raise refuse(f"inputs.{slot}", f"{spec.name} needs the input {slot!r}.", "required")

    def _pin_versions(self) -> None:
        by_package: dict[str, set[Demand]] = defaultdict(set)
        for first in self._firsts.values():
            by_package[first.demand.package].add(first.demand)
        pins = {
            demand: version
            for demands in by_package.values()
            for demand, version in versions.pin(self.submission, demands).items()
        }
        pinned = {demand: replace(demand, version=version) for demand, version in pins.items()}
        for name, first in self._firsts.items():
            self.steps[name].version = first.task.version = pins[first.demand]
            self._firsts[name] = replace(first, demand=pinned[first.demand])

    def _check_rows(self, entry: Entry) -> None:
        step = self.steps[entry.name]
        maker = self._maker(entry, step)
        for index in range(1, axes.size(step.axes) + 1) if maker.varies() else ():
            maker.draft(index, checked=True)

    def _trace_paths(self) -> None:
        """Tell each step the longest path that waits for it, so the critical one goes first."""
        firsts = [(first.task, first.demand) for first in self._firsts.values()]
        own = at_least_cores(self.submission.site, firsts) if len(firsts) > 1 else [None]
        for entry, estimate in reversed(list(zip(self.entries, own, strict=True))):
            step = self.steps[entry.name]
            path = step.after_seconds + (estimate.seconds if estimate else UNKNOWN_STEP_SECONDS)
            for earlier in (self.steps[name] for name in entry.after):
                earlier.after_seconds = max(earlier.after_seconds, path)

    def samples(self, entry: Entry, most: int) -> tuple[list[Draft], int]:
        """Some of a step's tasks, and how many it is known to have."""
        step = self.steps[entry.name]
        rows, maker = axes.size(step.axes), self._maker(entry, step)
        taken = min(rows, most)
        # Steps of a fixed size would meet only some of an inner axis's values.
        numbers = random.Random(0).sample(range(1, rows + 1), taken)
        drafts = [maker.draft(index) for index in sorted(numbers)]
        for draft in drafts:
            draft.task.after_seconds = step.after_seconds
        return drafts, self._sizes[entry.name]

    def store(self) -> Workflow:
        """Steps of one task get it now. The others are `due`, and `expanding` makes theirs."""
        submission, steps = self.submission, self.steps
        projects = {first.task.project_id for first in self._firsts.values()}
        workflow = Workflow.new(
            name=self.request.name,
            owner=submission.user,
            submitted_by=submission.user,
            project_id=projects.pop() if len(projects) == 1 else None,
            created_at=submission.now,
            state="queued",
        )
        with writing():
            insert_rows([workflow])
            for step in steps.values():
                step.workflow_id, step.made = workflow.pk, int(not step.numbered)
            insert_rows(steps.values())
            fanning = [entry for entry in self.entries if entry.request.each]
            for entry in fanning:
                steps[entry.name].source = steps[entry.data["each"]["task"]]
            update_rows([steps[entry.name] for entry in fanning], ["source"])
            insert_rows(
                Link.new(step_id=steps[entry.name].pk, after_id=steps[name].pk)
                for entry in self.entries
                for name in entry.after
            )
            for step in (step for step in steps.values() if not step.numbered):
                join(self._firsts[step.name].task, step)
                submission.drafts.append(self._firsts[step.name])
            submission.store()
            Event.objects.create(
                kind="workflow", workflow=workflow, state="queued", at=submission.now
            )
            wake(PLAN)
        return workflow
