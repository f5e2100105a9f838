"""Where a task would run and on how many cores, and why one waits. Nothing is stored."""

from typing import Any

from scheduler.actions import lanes
from scheduler.actions.snapshot import read_held
from scheduler.actions.submit import Submission
from scheduler.models import Task, User
from scheduler.planning.options import Load, Option, when_empty
from scheduler.planning.planner import load_of


def quote(user: User, data: Any) -> dict[str, Any]:
    """Options that could start now come first. The others show what a free resource would give."""
    submission = Submission(user)
    prospects = submission.prospects(submission.draft(data, need_inputs=False).demand)
    options = {
        o.resource.name: _shown(o, True) for o in prospects.options(load_of(read_held()).free)
    }
    for option in prospects.options(Load().free):
        options.setdefault(option.resource.name, _shown(option, False))
    refused = dict(prospects.refused)
    for option in prospects.options(when_empty):
        if option.resource.name not in options:
            refused[option.resource.name] = option.resource.pause or "its nodes are out of service"
    return {
        "options": list(options.values()),
        "refused": [{"resource": name, "reason": reason} for name, reason in refused.items()],
    }


def why(task: Task) -> dict[str, Any]:
    """Its reason and, while it waits with us, what each resource has to say."""
    code, reason = task.why
    words: dict[str, str] = {}
    if task.state in ("defined", "queued"):
        submission, load = Submission(task.owner), load_of(read_held())
        prospects = submission.prospects(lanes.demand_of(task, task.spec, submission.site))
        words |= {name: f"it waits for {what}" for name, (_, what) in prospects.waits(load).items()}
        words |= {o.resource.name: "it has room now" for o in prospects.options(load.free)}
        words |= prospects.refused
    resources = [{"resource": name, "reason": each} for name, each in words.items()]
    return {"state": task.state, "reason_code": code, "reason": reason, "resources": resources}


def _shown(option: Option, free_now: bool) -> dict[str, Any]:
    return {
        "resource": option.resource.name,
        "cores": option.cores,
        "allocations": [{"node": share.node, "cores": share.cores} for share in option.shares],
        "seconds": option.seconds,
        "free_now": free_now,
        "version": option.terms.installation.version,
        "limit": option.terms.limit.label,
        "rule": option.terms.rule.name if option.terms.rule else None,
    }
