"""`jobferry run`, `submit` and `quote`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from jobferry.client import Client
from jobferry.commands import options, progress, quoting, reports
from jobferry.commands.exits import Exit
from jobferry.commands.options import PATH, command, connect
from jobferry.commands.terminal import note, out, out_json
from jobferry.commands.values import typed_axes, typed_params
from jobferry.commands.waiting import see_through
from jobferry.connection import Json, given
from jobferry.errors import ClientError

_a_task = options.together(
    click.argument("package"),
    click.argument("files", nargs=-1, type=PATH),
    options.params,
    click.option("--method"),
    click.option("--cores", type=int, help="Left out: by the pack limits."),
    click.option("--memory-mb", type=int),
    click.option("--wall-time", type=float, metavar="SECONDS"),
    click.option("--resource"),
    click.option("--project"),
    click.option("--priority", type=options.PRIORITY),
    click.option("--not-before", type=float, metavar="SECONDS", help="From now."),
    click.option("--deadline", type=float, metavar="SECONDS", help="From now."),
)
_a_submission = options.together(
    click.option("--name", help="The same command with this name attaches to the work."),
    click.option("--again", is_flag=True, help="Submit anew, though the name is taken."),
    click.option("--quote", is_flag=True, help="Only say when it would end, and at what cost."),
    click.option("--detach", "-d", is_flag=True, help="Print its id, and do not wait."),
    options.timeout,
)


@command
@_a_task
@click.option("--retries", type=int)
@click.option("--preemptible", is_flag=True, default=None, help="Urgent tasks may displace it.")
@click.option("--with", "beside", type=PATH, multiple=True, help="One more file or folder.")
@click.option("--program", type=PATH, help="Your own executable, or a folder.")
@click.option("--entry", metavar="FILE", help="The file to run in that folder.")
@click.option("--each", is_flag=True, help="A task for each of the files.")
@click.option(
    "--over", multiple=True, metavar="KEY=VALUES", help="1-10 or a,b,c. Several are crossed."
)
@click.option("--zip", "zipped", multiple=True, metavar="KEY=VALUES", help="Several go in step.")
@click.option("--table", type=PATH, help="A task for each row of a CSV or xlsx file.")
@click.option("--label", multiple=True, metavar="COLUMN", help="One that is only for the results.")
@click.option("--table-files", multiple=True, metavar="PATTERN", help="The files that cells name.")
@_a_submission
def run(
    package: str,
    files: Sequence[Path],
    pairs: Sequence[str],
    beside: Sequence[Path],
    program: Path | None,
    entry: str | None,
    each: bool,
    over: Sequence[str],
    zipped: Sequence[str],
    table: Path | None,
    label: Sequence[str],
    table_files: Sequence[str],
    name: str | None,
    again: bool,
    quote: bool,
    detach: bool,
    timeout: float | None,
    as_json: bool,
    **fields: Any,
) -> Exit:
    """Run a package or a sweep, wait, and print the results.

    FILES fill the input slots in order. It exits 0 only if all completed.
    """
    if entry and not program:
        raise ClientError("--entry goes with --program FOLDER.")
    if program and program.is_dir() and not entry:
        raise ClientError(f"{program} is a folder. Name the file in it to run with --entry.")
    if (label or table_files) and not table:
        raise ClientError("--label and --table-files go with --table.")
    client = connect()
    spec = client.package(package)
    sweep: Json = {"over": typed_axes(spec, over), "zip": typed_axes(spec, zipped)}
    swept = {key.casefold() for axes in sweep.values() for key in axes}
    slots = [slot for slot in spec.get("inputs", {}) if slot.casefold() not in swept]
    if each:
        if not (files and slots):
            raise ClientError("--each needs files, and a package with an input for them.")
        sweep["over"], files = {slots.pop(0): files} | sweep["over"], []
    if table:
        sweep["table"] = given(path=table, labels=label or None, files=table_files or None)
    fields["program"] = program and given(path=program, run=entry)
    task = _task(spec, slots, files, pairs, beside) | given(**fields)
    sweep = {key: value for key, value in sweep.items() if value}
    request = {"sweep": {"task": task, **sweep}} if sweep else task
    return _submit(client, request, name, again, quote, detach, timeout, as_json)


def _task(
    spec: Json,
    slots: list[str],
    files: Sequence[Path],
    pairs: Sequence[str],
    beside: Sequence[Path] = (),
) -> Json:
    """Files fill the slots in order; any more go beside them."""
    more = [*files[len(slots) :], *beside]
    return {
        "package": spec["name"],
        "params": typed_params(spec, pairs),
        "inputs": dict(zip(slots, files, strict=False)),
        "files": [path.absolute() for path in more],  # so that each goes by its bare name
    }


@command
@click.argument("file", type=PATH)
@_a_submission
def submit(file: Path, **how: Any) -> Exit:
    """Submit a workflow file, wait, and print the results.

    FILE is YAML or JSON, or - for stdin. It exits 0 only if all completed.
    """
    from jobferry.workflow_files import parse

    client = connect()
    request = parse(sys.stdin.buffer.read(), "stdin") if str(file) == "-" else file
    return _submit(client, request, **how)


def _submit(
    client: Client,
    request: Json | Path,
    name: str | None,
    again: bool,
    quote: bool,
    detach: bool,
    timeout: float | None,
    as_json: bool,
) -> Exit:
    if quote:
        return _quoted(client.quote(request), as_json)
    try:
        with progress.transferring("Sending files") as show:
            work = client.submit(request, name=name, again=again, progress=show)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Interrupted. `jobferry ls` shows if it was submitted.") from None
    if work.attached:
        note(
            f"Attached to {work}, of {reports.moment(work.created_at)}. --again would run it anew."
        )
    if words := quoting.expectation(work.raw):
        note(words)
    if not detach:
        return see_through(client, work, timeout, as_json)
    note(reports.status_line(work))
    if as_json:
        out_json(reports.as_data(work) | {"attached": work.attached})
    else:
        out(work.ref)
    return Exit.DONE


@command
@_a_task
def quote(
    package: str, files: Sequence[Path], pairs: Sequence[str], as_json: bool, **fields: Any
) -> Exit:
    """Show where a task could run, and for how long."""
    client = connect()
    spec = client.package(package)
    task = _task(spec, list(spec.get("inputs", {})), files, pairs)
    return _quoted(client.quote(task, **fields), as_json)


def _quoted(answer: Json, as_json: bool) -> Exit:
    (out_json if as_json else quoting.out_steps if "steps" in answer else quoting.out_options)(
        answer
    )
    if answer.get("meets_deadline") is not None:
        note(quoting.expectation(answer))
    if answer.get("options") == []:
        note("No resource can run it.")
        return Exit.REFUSED
    return Exit.DONE
