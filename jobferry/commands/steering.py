"""`jobferry cancel`, `retry`, `start` and `priority`."""

from typing import Annotated, Literal

from typer import Option

from jobferry.commands import reports
from jobferry.commands.options import AsJson, Numbers, Params, StepName, WorkName, connect
from jobferry.commands.terminal import out, out_json
from jobferry.commands.values import typed_params
from jobferry.connection import Json
from jobferry.work import Work, Workflow


def _report(work: Work, as_json: bool) -> None:
    if as_json:
        out_json(reports.as_data(work))
    else:
        out(reports.status_line(work))


def cancel(
    work: WorkName, step: StepName = None, numbers: Numbers = None, as_json: AsJson = False
) -> None:
    """Cancel a task, a workflow or a part of one."""
    _report(connect().cancel(work, step=step, numbers=numbers), as_json)


def retry(
    work: WorkName,
    step: StepName = None,
    numbers: Numbers = None,
    again: Annotated[bool, Option("--again", help="A task, though it has completed.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run failed and cancelled tasks again; with --step or --numbers, those even if completed."""
    _report(connect().retry(work, step=step, numbers=numbers, again=again), as_json)


def start(
    work: WorkName,
    param: Params = None,
    step: StepName = None,
    numbers: Numbers = None,
    as_json: AsJson = False,
) -> None:
    """Start what waits for a person, with changes to its parameters."""
    client = connect()
    found, schemas = client.get(work), Json()
    if isinstance(found, Workflow):
        held = [s for s in found.steps if s.counts.get("defined") and step in (None, s.name)]
        packages = [each.package for each in reversed(held)]  # so that the earliest wins
    else:
        packages = [found.package]
    for package in dict.fromkeys(packages) if param else ():
        schemas |= client.package(package).get("params", {})
    params = typed_params({"params": schemas}, param or [])
    _report(client.start(found, params, step=step, numbers=numbers), as_json)


def priority(
    work: WorkName, level: Literal["low", "normal", "high", "urgent"], as_json: AsJson = False
) -> None:
    """Change the priority of all that has not completed."""
    _report(connect().priority(work, level), as_json)
