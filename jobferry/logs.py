"""Reads a task's stdout or stderr, and follows it from one attempt to the next."""

import time
from collections.abc import Callable, Iterator

from jobferry.connection import Connection, with_query
from jobferry.errors import ClientError
from jobferry.work import Task

POLL_SECONDS = 0.3


def read(
    connection: Connection, task: Task, stream: str, attempt: int | None, start: int = 0
) -> Iterator[bytes]:
    # With the number, a new attempt cannot cut in between two parts.
    path = with_query(task.route + stream, {"attempt": attempt or _latest(task)})
    while chunk := connection.part(path, start):
        start += len(chunk)
        yield chunk


def _latest(task: Task) -> int | None:
    return task.attempts[-1]["number"] if task.attempts else None


def follow(
    connection: Connection,
    task: Task,
    stream: str,
    attempt: int | None,
    notify: Callable[[str], object],
) -> Iterator[bytes]:
    attempt, start, trouble = attempt or _latest(task), 0, ""
    while True:
        # The task was read before its log is, so nothing is written after the last look.
        try:
            for chunk in read(connection, task, stream, attempt, start) if attempt else ():
                start += len(chunk)
                yield chunk
        except ClientError as error:
            if error.status != 503:
                raise
            if trouble != str(error):
                notify(trouble := str(error))
        else:
            if later := [a["number"] for a in task.attempts if a["number"] > (attempt or 0)]:
                if attempt:
                    notify(f"Attempt {later[0]} begins.")
                attempt, start = later[0], 0
                continue
            if task.ended:
                return
        time.sleep(POLL_SECONDS)
        task = Task.of(connection.get(task.route))
