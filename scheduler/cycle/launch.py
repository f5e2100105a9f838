"""From a decision to an attempt with its exact launch."""

import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from functools import cache
from typing import Any

from providers.batch.dialect import Request
from providers.runner.protocol import PROGRAM
from scheduler.actions import estimates
from scheduler.actions.inputs import values_of
from scheduler.catalog import commands, results
from scheduler.catalog.templates import TemplateFailed
from scheduler.cycle.staging import Staging
from scheduler.models import (
    Attempt,
    Estimation,
    File,
    Installation,
    Job,
    State,
    Task,
    TaskInput,
)
from scheduler.models.jobs import PREFIX
from scheduler.models.passes import DRIVE, SEND, pass_name, wake
from scheduler.models.prepared import selecting
from scheduler.models.rows import insert_rows
from scheduler.models.tasks import RANK
from scheduler.models.transitions import moving
from scheduler.planning.options import Option
from scheduler.planning.packing import NewPilot
from scheduler.planning.placement import UNKNOWN_MEMORY_MB, whole
from scheduler.planning.site import Resource, Site
from scheduler.planning.turn import Decision
from scheduler.planning.widths import NOISE_SECONDS

UNKNOWN_MB_PER_CORE = 1000  # what a program is told on a node whose memory is not known

_tasks = selecting(lambda ids: Task.objects.filter(pk__in=ids).defer("tags", "metadata"))
_inputs = selecting(lambda ids: TaskInput.objects.filter(task__in=ids).select_related("working"))
_installations = selecting(lambda ids: Installation.objects.filter(pk__in=ids))
_job_called = selecting(
    lambda name: Job.objects.filter(ours=True, name=name).values_list("id", flat=True)
)


def create_attempts(decisions: Sequence[Decision], site: Site, planning_seconds: float) -> bool:
    """Call it inside `writing`. False if a task had to fail instead."""
    if not decisions:
        return True
    ids = [decision.task for decision in decisions]
    tasks, inputs = {task.pk: task for task in _tasks(ids)}, defaultdict(list)
    programs = cache(lambda pk: File.objects.get(pk=pk))
    for task in (task for task in tasks.values() if task.program_id):
        task.program = programs(task.program_id)
    for entry in _inputs(ids):
        inputs[entry.task_id].append(entry)
    used = {decision.option.terms.installation.id for decision in decisions}
    installations = {row.pk: row for row in _installations(used)}
    made: list[tuple[Attempt, Option]] = []
    expected: dict[str, list[tuple[Task, Attempt, Option]]] = defaultdict(list)
    pilots = {decision.option.resource.pilot for decision in decisions} - {""}
    jobs = {name: pk for name in pilots for pk in _job_called(name)}
    with moving() as move:
        for decision in decisions:
            task, option = tasks[decision.task], decision.option
            installation = installations[option.terms.installation.id]
            try:
                launch = _launch(task, inputs[task.pk], installation, option, move.now)
            except (TemplateFailed, OSError, ValueError) as error:
                move(task, State.FAILED, "bad_command", f"Its command cannot be built: {error}.")
                continue
            launch["rank"] = [-RANK[task.priority], bool(decision.ahead_seconds)]
            launch["kin"] = f"{task.lane_id} {task.project_id}" if decision.ahead_seconds else None
            launch["planning"] = planning_seconds / len(decisions)
            launch["job"], launch["seconds"] = option.resource.pilot, option.resource.pilot_needs
            launch["packed"] = bool(option.resource.pilot)
            if decision.request:
                job = _job(
                    option.resource, decision.request, launch["holds"][0], decision.needs_seconds
                )
                job.spread = option.spread
                job.save()
                launch["job"], jobs[job.name] = job.name, job.pk
            attempt = _attempt(task, decision, launch, move.now)
            if _is_worth_an_estimation(decision):
                expected[decision.lane.demand.package].append((task, attempt, option))
            attempt.job_id = jobs.get(launch["job"])
            attempt.inputs_due = option.resource.remote and not launch["inline"]
            made.append((attempt, option))
            move(task, State.SCHEDULED, "starting", f"Starting on {option.resource.name}.")
    insert_rows(
        row for package, own in expected.items() for row in _estimations(site, package, own)
    )
    insert_rows([attempt for attempt, _ in made])
    insert_rows(row for attempt, _ in made for row in attempt.new_allocations())
    wake(*{pass_name(DRIVE, option.resource.id) for _, option in made})
    wake(*{pass_name(SEND, attempt.resource_id) for attempt, _ in made if attempt.inputs_due})
    return len(made) == len(decisions)


def _is_worth_an_estimation(decision: Decision) -> bool:
    """Its rows would take longer than a task in a run of very short ones."""
    estimate, in_a_run = decision.option.estimate, decision.lane.recent_seconds is not None
    if estimate is None or decision.ahead_seconds is not None:
        return False
    return not (in_a_run and estimate.high < NOISE_SECONDS)


def create_pilots(pilots: Sequence[NewPilot]) -> None:
    for pilot in pilots:
        job = _job(pilot.resource, pilot.request, vars(pilot.size), pilot.needs_seconds)
        job.pool, job.lane_id, job.kept = pilot.pool, pilot.lane, pilot.kept
        job.save()
    wake(*{pass_name(DRIVE, pilot.resource.id) for pilot in pilots})


def _job(resource: Resource, request: Request, size: dict[str, Any], needs_seconds: float) -> Job:
    name = f"{PREFIX}{secrets.token_hex(7)}"[:15]  # the most that every batch system takes
    return Job(
        resource_id=resource.id,
        resource_name=resource.name,
        name=name,
        ours=True,
        queue=request.queue,
        cores=sum(request.cores),
        wall_time=request.wall_time,
        request=vars(request) | {"name": name},
        size=size,
        needs_seconds=needs_seconds,
    )


def _attempt(task: Task, decision: Decision, launch: dict[str, Any], now: datetime) -> Attempt:
    option = decision.option
    task.attempt_count += 1
    assert task.lane_id is not None
    return Attempt.new(
        task_id=task.pk,
        number=task.attempt_count,
        name=f"{task.pk}-{task.attempt_count}-{secrets.token_hex(4)}",
        resource_id=option.resource.id,
        resource_name=option.resource.name,
        version=option.terms.installation.version,
        cores=option.cores,
        launch=launch,
        lane_id=task.lane_id,
        ahead_seconds=decision.ahead_seconds,
        created_at=now,
    )


def _estimations(
    site: Site, package: str, made: Sequence[tuple[Task, Attempt, Option]]
) -> Iterator[Estimation]:
    """The planner went by the head of each lane. Here each task gets its own figures."""
    began = time.perf_counter()
    asked = [(estimates.subject_of(task), option.way) for task, _, option in made]
    times, peaks = estimates.estimated(site, package, asked), estimates.peaks(site, package, asked)
    took = (time.perf_counter() - began) / len(made)
    for (_, attempt, option), estimate, peak in zip(made, times, peaks, strict=True):
        if estimate:
            attempt.estimate, attempt.launch["estimation"] = asdict(estimate), took
            yield Estimation.new(
                task_id=attempt.task_id,
                attempt_number=attempt.number,
                resource=option.resource.name,
                cores={share.node: share.cores for share in option.shares},
                seconds=estimate.seconds,
                low_seconds=estimate.low,
                high_seconds=estimate.high,
                memory_mb=peak and peak.seconds,
                wait_seconds=option.delay,
                cost=option.cost(estimate.seconds),
                source=estimate.source[:300],
                created_at=attempt.created_at,
            )


def _launch(
    task: Task, inputs: list[TaskInput], installation: Installation, option: Option, now: datetime
) -> dict[str, Any]:
    spec, installed = task.spec, installation.installed
    placed = list(zip(option.shares, option.nodes(), strict=True))
    reserved = sum(share.memory_mb for share in option.shares)
    fair = sum(n.memory_mb * s.cores // n.cores or UNKNOWN_MB_PER_CORE * s.cores for s, n in placed)
    asked = values_of(task, spec, inputs)
    grant = {"cores": option.cores, "nodes": len(placed), "memory_mb": reserved or fair}
    staging = Staging(task, inputs)
    if staging.program:
        installed = replace(installed, program=staging.program)
    values = asked | grant | {"program": installed.program, "restart": staging.restarts}
    staging.make(values)
    saving = spec.checkpoint
    # A batch system keeps a job within the memory that it gave it.
    room = (
        UNKNOWN_MEMORY_MB if option.resource.batch else sum(whole(n).memory_mb for _, n in placed)
    )
    return {
        "commands": commands.build(spec, installed, values),
        "env": commands.environment(spec, installed, values) | _own_variables(task),
        "inputs": staging.entries(),
        "inline": staging.inline,
        "restart": staging.restarts,
        "trusted": option.trusted,
        "edits": staging.edits,
        "slots": asked["inputs"],
        "cores": [share.cores for share in option.shares],
        "holds": [vars(share) for share in option.holds(task.options.get("exclusive", False))],
        "harvest": {
            "inputs": staging.given,
            "stamp": int(now.timestamp()) - 3600,
            "keep": task.outputs or spec.outputs,
            "discard": spec.discard,
            "needed": results.wanted_files(spec, asked)
            + ([*saving.files, *saving.along] if saving else []),
        },
        "checkpoint": saving and {"signal": saving.signal, "seconds": saving.seconds},
        "wall_time": task.wall_time,
        "memory_mb": reserved or room,
        "large_stack": spec.large_stack,
        "programs": commands.programs(spec, installation.installed, task.method),
        "readable": [*installation.readable, *commands.search_folders(installed)],
    }


def _own_variables(task: Task) -> dict[str, str]:
    variables = {"JOBFERRY_TASK": str(task.pk)}
    if task.index:
        variables |= {"JOBFERRY_INDEX": str(task.index), "JOBFERRY_COUNT": str(task.count)}
    if task.program_id:
        variables["JOBFERRY_PROGRAM"] = PROGRAM  # the runner makes it absolute
    return variables
