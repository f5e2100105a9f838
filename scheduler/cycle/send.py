"""Send: bring inputs to a resource that cannot read the server's files, each only once."""

import errno
from collections.abc import Sequence

from providers.interface import Provider
from scheduler.actions import settle
from scheduler.cycle.lease import Lease
from scheduler.models import Attempt, File, Outcome, Resource, State, Task
from scheduler.models.passes import DRIVE, SEND, pass_name, wake
from scheduler.models.transitions import moving
from scheduler.storage import files

IDLE_SECONDS = 3000.0
MOST_ATTEMPTS = 500
BATCH_BYTES = 32 << 20  # attempts are let go as their inputs arrive
STARTING, SENDING = "starting", "sending_inputs"  # reason codes


def send(lease: Lease, resource: Resource) -> float:
    if resource.inspected_at is None or not resource.driven_here:
        return IDLE_SECONDS
    provider, active = (
        resource.connect(line=SEND),
        Attempt.objects.active().filter(resource=resource),
    )
    due = list(active.filter(inputs_due=True, stop="")[:MOST_ATTEMPTS])
    if not due:
        if resource.enabled and not resource.problem:
            launches = active.values_list("launch", flat=True)
            provider.prune({each["sha256"] for launch in launches for each in launch["inputs"]})
        return IDLE_SECONDS
    with lease.writing():
        _say(due, STARTING, SENDING, f"Its inputs are being copied to {resource}.")
    stored = File.objects.in_bulk({e["file"] for attempt in due for e in attempt.launch["inputs"]})
    batch: list[Attempt] = []
    sizes: dict[str, int] = {}
    for attempt in due:
        own = {e["sha256"]: stored[e["file"]].size for e in attempt.launch["inputs"]}
        if batch and not own.keys() <= sizes.keys() and sum((sizes | own).values()) > BATCH_BYTES:
            _deliver(lease, resource, provider, batch, stored)
            batch, sizes = [], {}
        batch.append(attempt)
        sizes |= own
    _deliver(lease, resource, provider, batch, stored)
    return 0 if len(due) == MOST_ATTEMPTS else IDLE_SECONDS


def _deliver(
    lease: Lease,
    resource: Resource,
    provider: Provider,
    batch: Sequence[Attempt],
    stored: dict[int, File],
) -> None:
    rows = Attempt.objects.active().filter(pk__in=[attempt.pk for attempt in batch])
    ids = {entry["file"] for attempt in batch for entry in attempt.launch["inputs"]}
    try:
        provider.send(files.on_disk(stored[each]) for each in ids)
    except OSError as error:
        code = "disk_full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "node_failure"
        with lease.writing(), moving() as move:
            detail = f"its inputs could not be sent ({error.strerror})"
            settle.without_record(
                list(rows.with_tasks()), Outcome.NODE_FAILURE, move, code=code, detail=detail
            )
        return
    with lease.writing():
        rows.update(inputs_due=False)
        _say(batch, SENDING, STARTING, f"Starting on {resource}.")
        wake(pass_name(DRIVE, resource.pk))


def _say(attempts: Sequence[Attempt], before: str, code: str, words: str) -> None:
    active = Attempt.objects.active().filter(pk__in=[attempt.pk for attempt in attempts])
    tasks = Task.objects.filter(pk__in=active.values("task"), state=State.SCHEDULED)
    tasks.filter(reason_code=before).update(reason_code=code, reason=words)
