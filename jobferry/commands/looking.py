"""`jobferry ls`, `show`, `why`, `logs` and `get`."""

import codecs
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from jobferry.commands import progress, reports
from jobferry.commands.options import WORK, AsJson, Number, Numbers, StepName, WorkName, connect
from jobferry.commands.terminal import harmless, note, one_line, out, out_json, out_table
from jobferry.errors import ClientError
from jobferry.work import Work


def ls(
    work: Annotated[str | None, WORK] = None,
    state: Annotated[str | None, Option(help="One, or several with commas.")] = None,
    step: StepName = None,
    numbers: Numbers = None,
    limit: Annotated[int, Option(min=0, help="The newest so many; 0 for all.")] = 20,
    everyone: Annotated[bool, Option("--all", help="Others' too, where you may see it.")] = False,
    as_json: AsJson = False,
) -> None:
    """List your workflows and tasks, or the tasks of one workflow."""
    client, asked = connect(), limit + 1 if limit else None
    if work is None and (step or numbers):
        raise ClientError("--step and --numbers need a workflow: jobferry ls w12 --step NAME")
    if work is None:
        found = client.ls(state=state, limit=asked, everyone=everyone)
    else:
        found = [*client.tasks(work, step=step, numbers=numbers, state=state, limit=asked)]
    shown = found[: limit or None]
    if as_json:
        out_json([reports.as_data(each) for each in shown])
    elif not found:
        note("Nothing to list.")
    elif work is None:
        reports.out_list(shown, everyone)
    else:
        reports.out_tasks(shown[::-1])
    if len(found) > len(shown):
        note(f"These are the newest {limit}. --limit 0 lists all.")


def show(
    work: WorkName, step: StepName = None, number: Number = None, as_json: AsJson = False
) -> None:
    """Show a task with its attempts and results, or a workflow with its steps."""
    client = connect()
    found: Work = (
        client.task(work, step=step, number=number) if step or number else client.get(work)
    )
    if as_json:
        out_json(reports.as_data(found))
    else:
        reports.out_details(found)


def why(
    work: WorkName, step: StepName = None, number: Number = None, as_json: AsJson = False
) -> None:
    """Say why work waits, or why it did not complete."""
    answer = connect().why(work, step=step, number=number)
    if as_json:
        out_json(answer)
        return
    out(one_line(f"It is {answer['state']}. {answer['reason']}".strip()))
    for part in ("resource", "step"):
        out_table((part, "why"), ((e[part], e["reason"]) for e in answer.get(f"{part}s", [])))


def logs(
    work: WorkName,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the task ends.")] = False,
    stderr: Annotated[bool, Option("--stderr", help="Its stderr instead.")] = False,
    step: StepName = None,
    number: Number = None,
    attempt: Annotated[int | None, Option(min=1, help="Left out: the latest.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a task's stdout."""
    stream: Literal["stdout", "stderr"] = "stderr" if stderr else "stdout"
    chunks = connect().logs(work, stream, step=step, number=number, attempt=attempt, follow=follow)
    if not (as_json or sys.stdout.isatty()):
        for chunk in chunks:
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
        return
    texts = codecs.iterdecode(chunks, "utf-8", "replace")
    for text in ["".join(texts)] if as_json and not follow else texts:
        if as_json:
            out_json({"text": text})
        else:  # programs redraw their progress lines with CR
            print("\r".join(map(harmless, text.split("\r"))), end="", flush=True)


def get(
    work: WorkName,
    patterns: Annotated[list[str] | None, Argument(help="Only files that fit.")] = None,
    to: Annotated[Path | None, Option("--to", "-o", help="Left out: jobferry-ID.")] = None,
    table: Annotated[
        Path | None, Option(help="Write the results to this .csv, .xlsx or .json file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Download logs and files, or the table of results."""
    client, paths = connect(), []
    found = client.get(work)
    if table:
        paths.append(client.save_table(found, table))
    if patterns or to or not table:
        with progress.transferring("Downloading") as show:
            paths += client.download(found, to, only=patterns or (), progress=show)
    if as_json:
        out_json({"files": [os.fspath(path) for path in paths]})
    else:
        for path in paths:
            out(one_line(path))
    if not found.ended:
        note(f"{found} is {found.state}, so there may be more to come.")
