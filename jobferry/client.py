"""jobferry from Python. docs/client.md has examples."""

import json
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar, overload
from urllib.parse import quote

from jobferry import logins, logs
from jobferry.connection import Connection, Json, given
from jobferry.errors import ClientError, TimedOut, Unreachable
from jobferry.saving import whole_file
from jobferry.work import Row, Task, Work, Workflow

Ref = Work | int | str
"""A task or a workflow: itself, a task's id, `w12` for a workflow, or a name."""
Location = str | os.PathLike[str]
Numbers = int | str | Iterable[int]
Transferred = Callable[[int, int | None], object]
"""Gets the bytes so far, and their total if it is known."""
W = TypeVar("W", bound=Work)

FEW_STEPS = 20  # of more, `wait` asks only for the counts
_ONLY_OF_TASKS, _ONLY_OF_WORKFLOWS = ("defined", "scheduled"), ("blocked",)


def _quiet(*_: object) -> None:
    pass


class Client:
    """Without `url` and `token`: JOBFERRY_URL and JOBFERRY_TOKEN, or else the stored login.

    A call is tried again for `patience` seconds if the server stops answering. `notify` is told so.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        patience: float = 300,
        notify: Callable[[str], object] = _quiet,
    ) -> None:
        self.url, self._notify = logins.choose_url(url), notify
        self._http = Connection(self.url, logins.choose_token(self.url, token), patience, notify)

    def me(self) -> str:
        """The name of the token's user."""
        return str(self._http.get("me/")["username"])

    def package(self, name: str) -> Json:
        try:
            package: Json = self._http.get(f"packages/{quote(name, safe='', errors='replace')}/")
        except ClientError as error:
            if error.status == 404:
                self._http.post("quotes/", {"package": name})  # refused, with the nearest name
            raise
        return package

    @overload
    def submit(self, /, *, package: str, **fields: Any) -> Task: ...
    @overload
    def submit(
        self,
        request: Mapping[str, Any] | Location | None = None,
        /,
        *,
        again: bool = False,
        progress: Transferred = ...,
        **fields: Any,
    ) -> Task | Workflow: ...
    def submit(
        self,
        request: Mapping[str, Any] | Location | None = None,
        /,
        *,
        again: bool = False,
        progress: Transferred = _quiet,
        **fields: Any,
    ) -> Task | Workflow:
        """Submit a task or a workflow: a mapping, a YAML file, keywords, or one with the other.

        Work with a name attaches to what was submitted under it, unless `again` is set.
        """
        body = self._prepared(request, fields, progress)
        kind = Workflow if {"tasks", "sweep", "final"} & body.keys() else Task
        attach = f"?attach={'anew' if again else 'true'}" if body.get("name") else ""
        status, answer = self._http.post(f"{kind.kind}s/{attach}", body)
        return kind.of(answer, attached=status == 200)

    def map(
        self,
        package: str,
        over: Mapping[str, Any] | None = None,
        *,
        zip: Mapping[str, Any] | None = None,
        table: Mapping[str, Any] | Location | None = None,
        name: str | None = None,
        final: Mapping[str, Any] | None = None,
        again: bool = False,
        progress: Transferred = _quiet,
        **task: Any,
    ) -> Workflow:
        """Submit a sweep over values or files. Other keywords are fields of each task."""
        sweep = given(task={"package": package, **task}, over=over, zip=zip, table=table)
        work = self.submit(name=name, sweep=sweep, final=final, again=again, progress=progress)
        assert isinstance(work, Workflow)
        return work

    def quote(self, request: Mapping[str, Any] | Location | None = None, /, **fields: Any) -> Json:
        """For a task `{options, refused}`; for a workflow `{start, finish, cost, steps}`."""
        answer: Json = self._http.post("quotes/", self._prepared(request, fields, _quiet))[1]
        return answer

    def _prepared(
        self, request: Mapping[str, Any] | Location | None, fields: Json, progress: Transferred
    ) -> Json:
        from jobferry.sources import with_uploads

        base = Path()
        if isinstance(request, str | os.PathLike):
            from jobferry.workflow_files import parse

            path = Path(request).expanduser()
            base, request = path.parent, {"name": path.stem} | parse(path.read_bytes(), str(path))
        body = {**(request or {}), **given(**fields)}
        return with_uploads(self._http, body, base, cache(self.package), progress)

    @overload
    def get(self, work: W) -> W: ...
    @overload
    def get(self, work: int | str) -> Task | Workflow: ...
    def get(self, work: Ref) -> Work:
        """As it is now. A name means the newest work that has it."""
        if isinstance(work, Work):
            return type(work).of(self._http.get(work.route))
        if not (match := re.fullmatch(r"(w?)([0-9]{1,18})", str(work))):
            if not (named := str(work).strip() and self.ls(name=str(work), limit=1)):
                raise ClientError(f"You have no task or workflow named {work!r}.", 404)
            return self.get(named[0])
        kind = Workflow if match[1] else Task
        try:
            return kind.of(self._http.get(f"{kind.kind}s/{match[2]}/"))
        except ClientError as error:
            if error.status == 404 and error.errors:
                raise ClientError(f"You have no {kind.kind} {work}.", 404, error.errors) from None
            raise

    def _known(self, work: Ref) -> Work:
        return work if isinstance(work, Work) else self.get(work)

    def ls(
        self,
        *,
        state: str | None = None,
        name: str | None = None,
        limit: int | None = 20,
        everyone: bool = False,
    ) -> list[Task | Workflow]:
        """Workflows and the tasks outside them, newest first. `state` may be a list: "a,b"."""
        found: list[Task | Workflow] = []
        query = {"name": name, "all": "true" if everyone else None, "limit": limit or 1000}
        for kind, foreign, own in (
            (Workflow, _ONLY_OF_TASKS, {}),
            (Task, _ONLY_OF_WORKFLOWS, {"workflow": "none"}),
        ):
            states = state and ",".join(s for s in state.lower().split(",") if s not in foreign)
            if states or not state:
                rows = self._http.rows(f"{kind.kind}s/", state=states, **query, **own)
                found += [kind.of(row) for row in islice(rows, limit)]
        return sorted(found, key=lambda work: work.created_at, reverse=True)[:limit]

    def tasks(
        self,
        work: Ref,
        *,
        step: str | None = None,
        numbers: Numbers | None = None,
        state: str | None = None,
        limit: int | None = None,
    ) -> list[Task]:
        """The tasks of a workflow, newest first."""
        work = self._known(work)
        if isinstance(work, Task):
            raise ClientError(f"{work} is not a workflow. Workflows are named like w12.")
        query = _part(work, step, numbers) | {"state": state, "limit": limit or 1000}
        rows = self._http.rows("tasks/", workflow=work.id, **query)
        return [Task.of(row) for row in islice(rows, limit)]

    def task(self, work: Ref, *, step: str | None = None, number: int | None = None) -> Task:
        """A task, or the one task of a workflow that has this step and number."""
        work = self.get(work)
        if not _part(work, step, number) and isinstance(work, Task):
            return work
        found = self.tasks(work, step=step, numbers=number, limit=2)
        if not found:
            raise ClientError(f"{work} has no such task, or not yet.", 404)
        if len(found) > 1:
            steps = ", ".join(each["name"] for each in work.raw["steps"][:FEW_STEPS])
            what = "number" if step else f"step ({steps}), its number, or both"
            raise ClientError(f"{work} has several such tasks. Choose one by its {what}.")
        return found[0]

    @overload
    def wait(
        self, work: W, *, timeout: float | None = None, progress: Callable[[W], object] = ...
    ) -> W: ...
    @overload
    def wait(
        self,
        work: int | str,
        *,
        timeout: float | None = None,
        progress: Callable[[Work], object] = ...,
    ) -> Task | Workflow: ...
    def wait(
        self, work: Ref, *, timeout: float | None = None, progress: Callable[[Any], object] = _quiet
    ) -> Work:
        """The work once it has ended or is blocked. `progress` gets it after each look."""
        began, work = time.monotonic(), self._known(work)
        brief = isinstance(work, Workflow) and len(work.raw.get("steps", ())) > FEW_STEPS

        def left() -> float | None:
            return None if timeout is None else max(began + timeout - time.monotonic(), 0)

        while True:
            try:
                answer = self._http.get(work.route, within=left(), steps="false" if brief else None)
            except Unreachable as error:
                if left() == 0:
                    raise TimedOut(f"The time to wait is over. {error}") from None
                raise
            work = replace(type(work).of(answer), attached=work.attached)
            progress(work)
            if work.ended or work.blocked:
                return replace(self.get(work), attached=work.attached) if brief else work
            if (rest := left()) == 0:
                raise TimedOut(f"{work} is still {work.state} after {timeout:g} s, and goes on.")
            time.sleep(min(0.02 + (time.monotonic() - began) / 20, 2, rest or 2))

    def results(self, work: Ref, *, step: str | None = None) -> list[Row]:
        """A row for each task, ended or not, by step and number."""
        table = self.table(work)
        rows = [Row.of(row, units=table["units"][row["step"] or ""]) for row in table["results"]]
        if step is not None and not (rows := [row for row in rows if row.step == step]):
            raise ClientError(f"It has no task in a step {step!r}.", 404)
        return rows

    def table(self, work: Ref) -> Json:
        """The results as REST gives them for a workflow: `{results, units}`, with units by step."""
        work = self.get(work)
        if isinstance(work, Workflow):
            table: Json = self._http.get(f"{work.route}results/", slow=True)
            return table
        task = work.raw
        same = ("step", "index", "name", "state", "reason", "package", "method", "params")
        row = {"task": work.id, **{key: task.get(key) for key in (*same, "results", "times")}}
        row["inputs"] = {slot: source["as"] for slot, source in task["inputs"].items()}
        return {"results": [row], "units": {task["step"] or "": task["units"]}}

    def save_table(self, work: Ref, path: Location) -> Path:
        """Write the results in the format of the file's ending: .csv, .xlsx or .json."""
        work, path = self._known(work), Path(path).expanduser()
        ending = path.suffix.lower()
        if ending not in (".csv", ".xlsx", ".json"):
            raise ClientError(f"Let the table's name end in .csv, .xlsx or .json, not {path.name}.")
        if isinstance(work, Task) and ending != ".json":
            raise ClientError(f"{work} is not a workflow, so its results come only as .json.")
        with whole_file(path) as file:
            if ending == ".json":
                file.write(json.dumps(self.table(work)).encode())
            else:
                self._http.fetch(f"{work.route}results{ending}", file, _quiet)
        return path

    def download(
        self,
        work: Ref,
        folder: Location | None = None,
        *,
        only: str | Sequence[str] = (),
        progress: Transferred = _quiet,
    ) -> list[Path]:
        """Bring the logs and files, or those that fit the patterns `only`. Gives their paths."""
        from jobferry.downloads import download

        work, patterns = self.get(work), [only] if isinstance(only, str) else only
        folder = Path(f"jobferry-{work.ref}" if folder is None else folder).expanduser()
        return download(self._http, work, folder, patterns, lambda done: progress(done, None))

    def logs(
        self,
        work: Ref,
        stream: Literal["stdout", "stderr"] = "stdout",
        *,
        step: str | None = None,
        number: int | None = None,
        attempt: int | None = None,
        follow: bool = False,
    ) -> Iterator[bytes]:
        """A task's log, in pieces. With `follow` it goes on through new attempts, to the end."""
        task = self.task(work, step=step, number=number)
        if follow:
            return logs.follow(self._http, task, stream, attempt, self._notify)
        return logs.read(self._http, task, stream, attempt)

    def why(self, work: Ref, *, step: str | None = None, number: int | None = None) -> Json:
        """What a task waits for, on each resource; for a whole workflow, in each step."""
        work = self.get(work)
        if isinstance(work, Workflow) and not _part(work, step, number):
            steps = [
                {"step": each.name, "reason": each.reason} for each in work.steps if each.reason
            ]
            return {"state": work.state, "reason": work.reason, "steps": steps}
        answer: Json = self._http.get(f"{self.task(work, step=step, number=number).route}why/")
        return answer

    def cancel(
        self, work: Ref, *, step: str | None = None, numbers: Numbers | None = None
    ) -> Task | Workflow:
        return self._steer(work, "cancel", step, numbers)

    def retry(
        self,
        work: Ref,
        *,
        step: str | None = None,
        numbers: Numbers | None = None,
        again: bool = False,
    ) -> Task | Workflow:
        """Run failed and cancelled tasks again. `step`, `numbers` or `again`: completed too."""
        chosen = again or step is not None or numbers is not None
        return self._steer(work, "rerun" if chosen else "retry", step, numbers)

    def start(
        self,
        work: Ref,
        params: Mapping[str, Any] | None = None,
        *,
        step: str | None = None,
        numbers: Numbers | None = None,
    ) -> Task | Workflow:
        """Start what waits for a person, with changes to its parameters."""
        return self._steer(work, "start", step, numbers, **given(params=params or None))

    def priority(
        self, work: Ref, priority: Literal["low", "normal", "high", "urgent"]
    ) -> Task | Workflow:
        return self._steer(work, "priority", None, None, priority=priority)

    def _steer(
        self, work: Ref, verb: str, step: str | None, numbers: Numbers | None, **more: Any
    ) -> Task | Workflow:
        work = self._known(work)
        _, answer = self._http.post(f"{work.route}{verb}/", _part(work, step, numbers) | more)
        return Task.of(answer) if isinstance(work, Task) else Workflow.of(answer)


def _part(work: Work, step: str | None, numbers: Numbers | None) -> Json:
    if isinstance(numbers, Iterable) and not isinstance(numbers, str):
        numbers = ",".join(map(str, numbers))
    part = given(step=step, numbers=None if numbers is None else str(numbers))
    if any(not value.strip() for value in part.values()):  # the server might take it for all
        raise ClientError("The step or the numbers are empty, so no task is chosen.")
    if part and isinstance(work, Task):
        raise ClientError(f"{work} has no steps or numbers. Workflows are named like w12.")
    return part
