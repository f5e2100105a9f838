"""Tasks, workflows and their results in words and tables."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from jobferry.commands.terminal import one_line, out, out_table
from jobferry.connection import Json
from jobferry.work import Row, Task, Work, Workflow

_ORDER = ("completed", "failed", "cancelled", "running", "scheduled", "queued", "defined")


def as_data(work: Work) -> Json:
    return {"ref": work.ref, "kind": work.kind, **work.raw}


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{counts[state]:,} {state}" for state in _ORDER if counts.get(state))


def status_line(work: Work) -> str:
    counts = counted(work.counts) if isinstance(work, Workflow) else ""
    return one_line(f"{work} is {work.state}{counts and ': '}{counts}. {work.reason}".strip())


def moment(text: str | None) -> str:
    return datetime.fromisoformat(text).astimezone().strftime("%Y-%m-%d %H:%M") if text else ""


def result_lines(task: Task) -> list[str]:
    return [one_line(f"{k} = {v} {task.units[k]}".strip()) for k, v in task.results.items()]


def out_list(found: Sequence[Work], owners: bool) -> None:
    header = ("id", "name", "owner", "state", "submitted", "what", "reason")
    out_table(
        header,
        (
            (
                work.ref,
                work.name,
                work.raw["owner"] if owners else "",
                work.state,
                moment(work.created_at),
                counted(work.counts) if isinstance(work, Workflow) else work.raw["package"],
                work.reason,
            )
            for work in found
        ),
    )


def out_tasks(tasks: Sequence[Work]) -> None:
    rows = []
    for task in tasks:
        step, number = task.raw["step"], task.raw["index"]
        name = "" if task.name == step else task.name
        rows.append((task.id, step, number, name, task.state, task.reason))
    out_table(("id", "step", "number", "name", "state", "reason"), rows)


def out_results(rows: Sequence[Row]) -> None:
    """A table for each step, with the inputs and parameters in which its tasks differ."""
    steps: dict[str | None, list[Row]] = {}
    for row in rows:
        steps.setdefault(row.step, []).append(row)
    telling = {
        step: own
        for step, own in steps.items()
        if len(steps) == 1 or any(row.results or row.state == "failed" for row in own)
    }
    for count, (step, own) in enumerate(telling.items()):
        if len(steps) > 1:
            out(f"\n{one_line(step)}:" if count else f"{one_line(step)}:")
        given = [{**row.inputs, **row.params} for row in own]
        keys = dict.fromkeys(key for each in given for key in each)
        varied = [key for key in keys if any(each.get(key) != given[0].get(key) for each in given)]
        if not varied and len(own) > 1:
            given, varied = [{"name": row.name} for row in own], ["name"]
        results = list(dict.fromkeys(name for row in own for name in row.results))
        titles = [f"{n} ({unit})" if (unit := own[0].units.get(n)) else n for n in results]
        troubled = not all(row.state == "completed" for row in own)
        out_table(
            ["number", *varied, *titles, "state", "reason"],
            (
                [row.index if len(own) > 1 else None, *map(each.get, varied)]
                + [*map(row.results.get, results), row.state if troubled else "", row.reason]
                for row, each in zip(own, given, strict=True)
            ),
        )


def out_details(work: Work) -> None:
    out(status_line(work))
    raw = work.raw
    facts = {"owner": raw["owner"], "submitted": moment(work.created_at)}
    if isinstance(work, Task):
        place = (f"w{work.workflow}", work.step, work.index)
        facts |= {
            "ended": moment(raw["finished_at"]),
            "workflow": " ".join(str(each) for each in place if each) if work.workflow else "",
            "package": f"{work.package} {raw['method']}",
            "priority": raw["priority"],
            "params": " ".join(f"{key}={value}" for key, value in work.params.items()),
            "inputs": " ".join(each["as"] for each in (*raw["inputs"].values(), *raw["files"])),
        }
    for name, value in facts.items():
        if value:
            out(f"{name:<11}{one_line(value)}")
    if isinstance(work, Workflow):
        out()
        rows = ((s.name, s.package, counted(s.counts), s.reason) for s in work.steps)
        out_table(("step", "package", "tasks", "reason"), rows)
    elif isinstance(work, Task):
        if work.attempts:
            out()
            header = ("attempt", "resource", "cores", "outcome", "exit code", "seconds", "reason")
            out_table(header, map(_attempt, work.attempts))
        if work.results:
            out("\n" + "\n".join(result_lines(work)))


def cores_on_nodes(allocations: Sequence[Json]) -> str:
    return ", ".join(f"{each['cores']} on {each['node']}" for each in allocations)


def _attempt(attempt: Json) -> list[object]:
    seconds = None if attempt["seconds"] is None else f"{attempt['seconds']:.1f}"
    where = [attempt["number"], attempt["resource"], cores_on_nodes(attempt["allocations"])]
    return [*where, attempt["outcome"], attempt["exit_code"], seconds, attempt["reason"]]
