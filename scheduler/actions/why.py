"""Why a task waits: on each resource, under which limit and rule, and until when."""

from typing import Any

from scheduler.actions import estimates, lanes, queue
from scheduler.actions.outlook import Outlook
from scheduler.actions.shares import Shares
from scheduler.actions.snapshot import read_site
from scheduler.models import State, Task
from scheduler.planning.ledger import CAPPED, NO_SEAT
from scheduler.planning.waits import waits

_BUT = {
    NO_SEAT: ", but there is no licence seat",
    CAPPED: ", but the cap on cores is reached",
    "reserved": ", but that is kept for another task",
    "headroom": ", but that is kept for short tasks",
    "waiting_for_better": ", but waiting should be quicker",
}


def why(task: Task) -> dict[str, Any]:
    code, reason = task.why
    answer: dict[str, Any] = {
        "state": task.state,
        "reason_code": code,
        "reason": reason,
        "resources": [],
    }
    if task.ended:
        return answer | {"start": None, "finish": None}
    outlook = Outlook(read_site(), Shares())
    start, finish = map(outlook.from_now, outlook.times([task]).get(task.pk, (None, None)))
    if task.state in (State.DEFINED, State.QUEUED):
        answer["resources"] = _by_resource(task, outlook, code)
    return answer | {"start": start, "finish": finish}


def _by_resource(task: Task, outlook: Outlook, code: str) -> list[dict[str, Any]]:
    site, board = outlook.site, outlook.board()
    demand, load = lanes.demand_of(task, task.spec, site), board.timeline.load
    (estimate,) = estimates.at_least_cores(site, [(task, demand)])
    prospects = board.turn_of(queue.lane_of(task, demand, estimate, site, outlook.shares)).prospects
    words = {name: f"it waits for {what}" for name, (_, what) in waits(prospects, load).items()}
    room = f"it has room now{_BUT.get(code, '')}"
    free = (option.resource for option in prospects.options(load.free))
    words |= {each.name: room for each in free if not each.batch or each.batch.room > 0}
    terms = {fit.resource.name: fit.terms for fit in reversed(prospects.fits)}
    return [
        {
            "resource": name,
            "reason": reason,
            "limit": terms[name].limit.label if name in terms else None,
            "rule": rule.name if name in terms and (rule := terms[name].rule) else None,
        }
        for name, reason in (words | prospects.refused).items()
    ]
