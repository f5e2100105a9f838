"""Cancel, retry and start, each done once though its answer be lost."""

from typing import Any

from jobferry.connection import Connection, Json
from jobferry.errors import ClientError
from jobferry.work import ENDED, Task, Work

_ACTS_ON = {
    "cancel": ("defined", "queued", "scheduled", "running"),
    "retry": ("failed", "cancelled"),
    "rerun": ENDED,
    "start": ("defined",),
}


def steer(connection: Connection, work: Work, verb: str, part: Json, **more: Any) -> None:
    """`part` has the `step` and `numbers` of a workflow, if any."""
    witness, lost = _witness(connection, work, verb, part), False

    def took_effect() -> bool:
        nonlocal lost
        lost = True
        if witness is None or verb == "cancel":  # which does no harm twice
            return False
        return _mark(connection.get(f"tasks/{witness['id']}/")) != _mark(witness)

    try:
        connection.post(f"{work.route}{verb}/", part | more, took_effect)
    except ClientError as error:
        if not (error.status == 409 and lost and witness):
            raise


def _witness(connection: Connection, work: Work, verb: str, part: Json) -> Json | None:
    """A task that the call will change, as it is before."""
    if isinstance(work, Task):
        tasks = iter([work.raw] if work.state in _ACTS_ON[verb] else [])
    else:
        states, limit = ",".join(_ACTS_ON[verb]), 200 if verb == "start" else 1
        tasks = connection.rows("tasks/", workflow=work.id, state=states, limit=limit, **part)
    return next((t for t in tasks if verb != "start" or t["reason_code"] == "manual_start"), None)


def _mark(task: Json) -> tuple[Any, ...]:
    return task["state"], task["finished_at"], len(task["attempts"])
