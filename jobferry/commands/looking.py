"""`jobferry ls`, `show`, `why`, `logs` and `get`."""

import codecs
import os
import sys
from pathlib import Path
from typing import Literal

import click

from jobferry.commands import options, progress, quoting, reports
from jobferry.commands.options import command, connect
from jobferry.commands.terminal import harmless, note, one_line, out, out_json, out_table
from jobferry.errors import ClientError
from jobferry.work import Work


@command
@click.argument("work", required=False, shell_complete=options.recent)
@click.option("--state", help="One, or several with commas.")
@options.some_tasks
@click.option("--limit", type=click.IntRange(0), default=20, help="The newest so many; 0 for all.")
@click.option("--all", "everyone", is_flag=True, help="Also what you may see of others' work.")
def ls(
    work: str | None,
    state: str | None,
    step: str | None,
    numbers: str | None,
    limit: int,
    everyone: bool,
    as_json: bool,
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


@command
@options.work
@options.one_task
def show(work: str, step: str | None, number: int | None, as_json: bool) -> None:
    """Show a task with its attempts and results, or a workflow with its steps."""
    client = connect()
    found: Work = (
        client.task(work, step=step, number=number) if step or number else client.get(work)
    )
    if as_json:
        out_json(reports.as_data(found))
    else:
        reports.out_details(found)


@command
@options.work
@options.one_task
def why(work: str, step: str | None, number: int | None, as_json: bool) -> None:
    """Say why work waits, or why it did not complete."""
    answer = connect().why(work, step=step, number=number)
    if as_json:
        out_json(answer)
        return
    out(one_line(f"It is {answer['state']}. {answer['reason']}".strip()))
    if words := quoting.expectation(answer):
        out(words)
    for part in ("resource", "step"):
        rows = (
            (e[part], e["reason"], e.get("limit"), e.get("rule"))
            for e in answer.get(f"{part}s", [])
        )
        out_table((part, "why", "limit", "rule"), rows)


@command
@options.work
@click.option("--follow", "-f", is_flag=True, help="Go on until the task ends.")
@click.option("--stderr", is_flag=True, help="Its stderr instead.")
@options.one_task
@click.option("--attempt", type=click.IntRange(1), help="Left out: the latest.")
def logs(
    work: str,
    follow: bool,
    stderr: bool,
    step: str | None,
    number: int | None,
    attempt: int | None,
    as_json: bool,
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


@command
@options.work
@click.argument("patterns", nargs=-1)
@click.option("--to", "-o", type=options.PATH, help="The folder. Left out: jobferry-ID.")
@click.option(
    "--table", type=options.PATH, help="Write the results to a .csv, .xlsx or .json file."
)
def get(
    work: str, patterns: tuple[str, ...], to: Path | None, table: Path | None, as_json: bool
) -> None:
    """Download logs and files, or the table of results."""
    client, paths = connect(), []
    found = client.get(work)
    if table:
        paths.append(client.save_table(found, table))
    if patterns or to or not table:
        with progress.transferring("Downloading") as show:
            paths += client.download(found, to, only=patterns, progress=show)
    if as_json:
        out_json({"files": [os.fspath(path) for path in paths]})
    else:
        for path in paths:
            out(one_line(path))
    if not found.ended:
        note(f"{found} is {found.state}, so there may be more to come.")
