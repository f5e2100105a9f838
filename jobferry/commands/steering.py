"""`jobferry cancel`, `retry`, `start` and `priority`."""

from typing import Literal

import click

from jobferry.commands import options, reports
from jobferry.commands.options import command, connect
from jobferry.commands.terminal import note, out, out_json
from jobferry.commands.values import typed_params
from jobferry.connection import Json
from jobferry.work import Work, Workflow


def _report(work: Work, as_json: bool) -> None:
    if as_json:
        out_json(reports.as_data(work))
    else:
        out(reports.status_line(work))


@command
@options.work
@options.some_tasks
def cancel(work: str, step: str | None, numbers: str | None, as_json: bool) -> None:
    """Cancel a task, a workflow or a part of one."""
    found = connect().cancel(work, step=step, numbers=numbers)
    _report(found, as_json)
    if isinstance(found, Workflow) and not found.ended and step is None and numbers is None:
        note("Its last tasks end once their resources have stopped them.")


@command
@options.work
@options.some_tasks
@click.option("--again", is_flag=True, help="One task, though it has completed.")
def retry(work: str, step: str | None, numbers: str | None, again: bool, as_json: bool) -> None:
    """Run failed and cancelled tasks again.

    With --step or --numbers, those tasks run again even if they have completed.
    """
    _report(connect().retry(work, step=step, numbers=numbers, again=again), as_json)


@command
@options.work
@options.params
@options.some_tasks
def start(
    work: str, pairs: tuple[str, ...], step: str | None, numbers: str | None, as_json: bool
) -> None:
    """Start what waits for a person, with changes to its parameters."""
    client = connect()
    found, schemas = client.get(work), Json()
    if isinstance(found, Workflow):
        held = [s for s in found.steps if s.counts.get("defined") and step in (None, s.name)]
        packages = [each.package for each in reversed(held)]  # so that the earliest wins
    else:
        packages = [found.package]
    for package in dict.fromkeys(packages) if pairs else ():
        schemas |= client.package(package).get("params", {})
    params = typed_params({"params": schemas}, pairs)
    _report(client.start(found, params, step=step, numbers=numbers), as_json)


@command
@options.work
@click.argument("level", type=options.PRIORITY)
def priority(work: str, level: Literal["low", "normal", "high", "urgent"], as_json: bool) -> None:
    """Change the priority of all that has not completed."""
    _report(connect().priority(work, level), as_json)
