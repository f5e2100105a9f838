"""Where work would run, when, for how long and at what cost. Nothing is stored."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from scheduler.actions import estimates
from scheduler.actions.outlook import Lines, Outlook, Times, meets
from scheduler.actions.request import TaskRequest
from scheduler.actions.submit import Submission
from scheduler.actions.workflows.submit import WorkflowSubmission
from scheduler.estimation.sources import formula_failure
from scheduler.models import Priority, Task, User
from scheduler.planning.estimate import Estimate
from scheduler.planning.forecast import EFFORT, Line
from scheduler.planning.options import Option, when_empty, when_in_service
from scheduler.planning.site import Site

MOST_SAMPLES = 200  # of a step's tasks, that stand for all
Json = dict[str, Any]


def quote(user: User, data: Any) -> Json:
    if isinstance(data, dict) and "package" not in data and data.keys() & {"tasks", "sweep"}:
        return of_workflow(WorkflowSubmission(user, data))
    submission = Submission(user)
    draft = submission.draft(data, need_inputs=False)
    outlook = Outlook(submission.site, submission.shares)
    ((line, _),) = outlook.lines_for([(draft.task, draft.demand)]).items()
    board = outlook.board()
    prospects = board.turn_of(line.lane).prospects
    free = {o.resource.name: o for o in prospects.options(board.timeline.load.free)}
    usable = {o.resource.name: o for o in prospects.options(when_in_service)}
    options = []
    for name, option in (free | {n: o for n, o in usable.items() if n not in free}).items():
        there = replace(
            line, lane=replace(line.lane, demand=replace(draft.demand, resource=name)), spans=[]
        )
        outlook.foresee([there], effort=EFFORT // len(usable))
        times = there.times(0)
        option = there.spans[0].option if times[0] is not None else option
        shown = describe(option, draft.task, submission.site) | _when(outlook, draft.task, times)
        options.append(shown | {"free_now": name in free})
    if all(each["finish"] is not None and each["seconds"] is not None for each in options):
        options.sort(key=lambda each: each["finish"])
    refused = dict(prospects.refused)
    for option in prospects.options(when_empty):
        if option.resource.name not in usable:
            refused[option.resource.name] = option.resource.pause or "its nodes are out of service"
    return {
        "options": options,
        "refused": [{"resource": name, "reason": reason} for name, reason in refused.items()],
    }


def describe(option: Option, task: Task, site: Site) -> Json:
    estimate, subject = option.estimate, estimates.subject_of(task)
    (peak,) = estimates.peaks(site, task.package.lower(), [(subject, option.way)])
    cut = estimate and task.wall_time and estimate.low > task.wall_time
    failure = formula_failure(option.way, subject.case(option.way))
    return {
        "resource": option.resource.name,
        "cores": option.cores,
        "allocations": [{"node": share.node, "cores": share.cores} for share in option.shares],
        **_range(estimate),
        "source": estimate.source if estimate else failure or None,
        "peak_memory_mb": peak
        and {
            k: round(v)
            for k, v in zip(("median", "low", "high"), _range(peak).values(), strict=True)
        },
        "warning": "It should take longer than its wall time." if cut else None,
        "core_hours": estimate and option.cores * estimate.seconds / 3600,
        "cost": estimate and option.cost(estimate.seconds),
        "version": option.terms.installation.version,
        "limit": option.terms.limit.label,
        "rule": option.terms.rule.name if option.terms.rule else None,
    }


def _range(estimate: Estimate | None) -> Json:
    return {name: estimate and getattr(estimate, name) for name in ("seconds", "low", "high")}


def _when(outlook: Outlook, task: Task, times: Times) -> Json:
    start, finish = map(outlook.from_now, times)
    met = meets(task.due, times, outlook.now)
    return {"start": start, "finish": finish, "meets_deadline": met}


def expected(submission: Submission) -> list[Json | None]:
    """For each of its tasks that is urgent or has a deadline, before they are stored."""
    tasks = [(draft.task, draft.demand) for draft in submission.drafts]
    if not any(is_pressing(task) for task, _ in tasks):
        return [None] * len(tasks)
    outlook = Outlook(submission.site, submission.shares)
    lines = outlook.lines_for(tasks)
    outlook.foresee(lines)
    times = {id(t): line.times(n) for line, own in lines.items() for n, t in enumerate(own)}
    return [_when(outlook, t, times[id(t)]) if is_pressing(t) else None for t, _ in tasks]


def expected_of(workflow: WorkflowSubmission) -> Json:
    """The same, for a whole workflow."""
    if not any(is_pressing(entry.request) for entry in workflow.entries):
        return {}
    whole = of_workflow(workflow)
    return {name: whole[name] for name in ("start", "finish", "meets_deadline")}


def is_pressing(task: Task | TaskRequest) -> bool:
    return task.deadline is not None or task.priority == Priority.URGENT


def of_workflow(workflow: WorkflowSubmission) -> Json:
    """A step is taken to wait for all of those before it."""
    submission = workflow.submission
    outlook = Outlook(submission.site, submission.shares)
    most = max(min(MOST_SAMPLES, 10 * MOST_SAMPLES // len(workflow.entries)), 1)
    steps: dict[str, list[Line]] = {}
    dues: dict[Line, float | None] = {}
    samples = [workflow.samples(entry, most) for entry in workflow.entries]
    drafted = outlook.lines_of_steps([[(d.task, d.demand) for d in own] for own, _ in samples])
    for entry, (_, size), lines in zip(workflow.entries, samples, drafted, strict=True):
        _grow(lines, size)
        steps[entry.name] = list(lines)
        before = [each for name in entry.after for each in steps[name]]
        for line, tasks in lines.items():
            line.after, dues[line] = before, tasks[0].due
    outlook.foresee(dues)
    verdicts = {
        meets(due, (line.times(0)[0], line.finish), outlook.now)
        for line, due in dues.items()
        if due
    }
    return _totals(outlook, list(dues)) | {
        "meets_deadline": False if False in verdicts else verdicts == {True} or None,
        "steps": [{"name": name, **_totals(outlook, lines)} for name, lines in steps.items()],
    }


def _grow(lines: Lines, size: int) -> None:
    """From a step's samples to its size."""
    samples, counted = sum(map(len, lines.values())), 0
    for line, own in lines.items():
        before, counted = size * counted // samples, counted + len(own)
        line.tasks = line.wanted = size * counted // samples - before
        line.lane = replace(line.lane, workflow=-1)


def _totals(outlook: Outlook, lines: Sequence[Line]) -> Json:
    starts, ends = [line.times(0)[0] for line in lines], [line.finish for line in lines]
    spans = [span for line in lines for span in line.spans]
    known = all(line.started == line.tasks for line in lines) and all(
        s.known_seconds for s in spans
    )
    hours: dict[str, float] = defaultdict(float)
    costs: dict[str, float] = defaultdict(float)
    for span in spans if known else ():
        hours[span.option.resource.name] += span.tasks * span.option.cores * span.seconds / 3600
        costs[span.option.resource.name] += span.tasks * span.option.cost(span.seconds)
    return {
        "tasks": sum(line.tasks for line in lines),
        "start": outlook.from_now(min((each for each in starts if each is not None), default=None)),
        "finish": None if None in ends else outlook.from_now(max(filter(None, ends))),
        "core_hours": sum(hours.values()) if known else None,
        "cost": sum(costs.values()) if known else None,
        "resources": [{"resource": n, "core_hours": hours[n], "cost": costs[n]} for n in hours],
    }
