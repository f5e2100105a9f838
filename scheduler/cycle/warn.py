"""Warn: raise an event when a deadline comes into danger, out of it, or has passed."""

from django.utils import timezone

from scheduler.actions.outlook import Outlook, meets
from scheduler.actions.shares import Shares
from scheduler.actions.snapshot import read_site
from scheduler.cycle.lease import Lease
from scheduler.models import Event, State, Task
from scheduler.models.rows import insert_rows, update_rows
from scheduler.models.tasks import MOVING

IDLE_SECONDS, EVERY_SECONDS = 60.0, 3.0
MOST_TASKS = 5000
ON_TIME, AT_RISK, MISSED = "on_time", "at_risk", "missed"

_OPEN = Task.objects.filter(deadline__isnull=False, state__in=[State.DEFINED, *MOVING])


def warn(lease: Lease) -> float:
    open_ = _OPEN.exclude(deadline_state=MISSED).defer("metadata", "tags").select_related("owner")
    tasks = list(open_.order_by("deadline")[:MOST_TASKS])
    if not tasks:
        return IDLE_SECONDS
    outlook = Outlook(read_site(), Shares())
    times, changed, told = outlook.times(tasks), [], []
    for task in tasks:
        met = meets(task.due, times.get(task.pk, (None, None)), outlook.now)
        state = {True: ON_TIME, False: AT_RISK, None: task.deadline_state}[met]
        state = MISSED if outlook.now > (task.due or 0) else state
        if state != task.deadline_state:
            if state != ON_TIME or task.deadline_state:  # to be on time from the first is no news
                told.append(task)
            task.deadline_state = state
            changed.append(task)
    now = timezone.now()
    if changed:
        with lease.writing():
            update_rows(changed, ["deadline_state"])
            event = Event.new(kind="deadline", at=now)
            insert_rows(event.copy(task_id=t.pk, state=t.deadline_state) for t in told)
    return EVERY_SECONDS + 20 * (now.timestamp() - outlook.now)
