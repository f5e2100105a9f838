"""`jobferry run`, `submit` and `quote`."""

import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from jobferry.client import Client
from jobferry.commands import progress, reports
from jobferry.commands.exits import Exit
from jobferry.commands.options import (
    Again,
    AsJson,
    Cores,
    Detach,
    Files,
    Name,
    Params,
    Timeout,
    WallTime,
    connect,
)
from jobferry.commands.terminal import note, out, out_json, out_table
from jobferry.commands.values import typed_axes, typed_params
from jobferry.commands.waiting import see_through
from jobferry.connection import Json
from jobferry.errors import ClientError

_Sweep = partial(Option, rich_help_panel="Sweeps")


def run(
    package: str,
    files: Files = None,
    param: Params = None,
    method: str | None = None,
    name: Name = None,
    cores: Cores = None,
    memory_mb: int | None = None,
    wall_time: WallTime = None,
    resource: str | None = None,
    retries: int | None = None,
    priority: Annotated[str | None, Option(help="low, normal, high or urgent.")] = None,
    program: Annotated[Path | None, Option(help="Your own executable, or a folder.")] = None,
    entry: Annotated[str | None, Option(help="The file to run in that folder.")] = None,
    beside: Annotated[
        list[Path] | None, Option("--with", help="A file or folder to put beside the inputs.")
    ] = None,
    each: Annotated[bool, _Sweep("--each", help="A task for each of the files.")] = False,
    over: Annotated[
        list[str] | None,
        _Sweep(metavar="KEY=VALUES", help="A range such as 1-10, or a,b,c. Several are crossed."),
    ] = None,
    zipped: Annotated[
        list[str] | None, _Sweep("--zip", metavar="KEY=VALUES", help="Several go in step.")
    ] = None,
    table: Annotated[Path | None, _Sweep(help="A task for each row of a CSV or xlsx file.")] = None,
    label: Annotated[
        list[str] | None, _Sweep(help="A column that is only for the results.")
    ] = None,
    table_files: Annotated[
        list[str] | None, _Sweep(metavar="PATTERN", help="The files that the table's cells name.")
    ] = None,
    again: Again = False,
    detach: Detach = False,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> Exit:
    """Run a package or a sweep, wait, and print the results. Exits 0 only if it completed."""
    if entry and not program:
        raise ClientError("--entry goes with --program FOLDER.")
    if program and program.is_dir() and not entry:
        raise ClientError(f"{program} is a folder. Name the file in it to run with --entry.")
    if (label or table_files) and not table:
        raise ClientError("--label and --table-files go with --table.")
    client, paths = connect(), files or []
    spec = client.package(package)
    sweep: Json = {"over": typed_axes(spec, over or []), "zip": typed_axes(spec, zipped or [])}
    swept = {key.casefold() for axes in sweep.values() for key in axes}
    slots = [slot for slot in spec.get("inputs", {}) if slot.casefold() not in swept]
    if each:
        if not (paths and slots):
            raise ClientError("--each needs files, and a package with an input for them.")
        sweep["over"], paths = {slots.pop(0): paths} | sweep["over"], []
    if table:
        sweep["table"] = _set(path=table, labels=label, files=table_files)
    task = _task(spec, slots, paths, param or [], beside or []) | _set(
        method=method,
        cores=cores,
        memory_mb=memory_mb,
        wall_time=wall_time,
        resource=resource,
        retries=retries,
        priority=priority,
        program=program and _set(path=program, run=entry),
    )
    sweep = {key: value for key, value in sweep.items() if value}
    request = {"sweep": {"task": task, **sweep}} if sweep else task
    return _submit(client, request, name, again, detach, timeout, as_json)


def _set(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _task(
    spec: Json, slots: list[str], paths: list[Path], pairs: list[str], beside: Iterable[Path] = ()
) -> Json:
    """Files fill the slots in order; any more go beside them."""
    more = [*paths[len(slots) :], *beside]
    return {
        "package": spec["name"],
        "params": typed_params(spec, pairs),
        "inputs": dict(zip(slots, paths, strict=False)),
        "files": [path.absolute() for path in more],  # so that each goes by its bare name
    }


def submit(
    file: Annotated[Path, Argument(help="A task or a workflow in YAML or JSON; - for stdin.")],
    name: Annotated[str | None, Option(help="Left out: the one in the file, or its stem.")] = None,
    again: Again = False,
    detach: Detach = False,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> Exit:
    """Submit a workflow file, wait, and print the results. Exits 0 only if it completed."""
    from jobferry.workflow_files import parse

    client = connect()
    request = parse(sys.stdin.buffer.read(), "stdin") if str(file) == "-" else file
    return _submit(client, request, name, again, detach, timeout, as_json)


def _submit(
    client: Client,
    request: Json | Path,
    name: str | None,
    again: bool,
    detach: bool,
    timeout: float | None,
    as_json: bool,
) -> Exit:
    try:
        with progress.transferring("Sending files") as show:
            work = client.submit(request, name=name, again=again, progress=show)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Interrupted. `jobferry ls` shows if it was submitted.") from None
    except ClientError as error:
        if error.status != 409:
            raise
        hint = "Nothing was submitted. Add --again to run it anew, or give another --name."
        raise ClientError(f"{error}\n{hint}", error.status, error.errors) from None
    if work.attached:
        note(
            f"Attached to {work}, of {reports.moment(work.created_at)}. --again would run it anew."
        )
    if not detach:
        return see_through(client, work, timeout, as_json)
    note(reports.status_line(work))
    if as_json:
        out_json(reports.as_data(work) | {"attached": work.attached})
    else:
        out(work.ref)
    return Exit.DONE


def quote(
    package: str,
    files: Files = None,
    param: Params = None,
    method: str | None = None,
    cores: Cores = None,
    memory_mb: int | None = None,
    wall_time: WallTime = None,
    resource: str | None = None,
    as_json: AsJson = False,
) -> Exit:
    """Show where a task could run, on how many cores and for how long. Nothing is run."""
    client = connect()
    spec = client.package(package)
    answer = client.quote(
        _task(spec, list(spec.get("inputs", {})), files or [], param or []),
        method=method,
        cores=cores,
        memory_mb=memory_mb,
        wall_time=wall_time,
        resource=resource,
    )
    if as_json:
        out_json(answer)
    else:
        refused = [
            [each["resource"], *[""] * 3, "never", each["reason"]] for each in answer["refused"]
        ]
        header = ("resource", "cores", "version", "run time", "starts", "why not")
        out_table(header, [*map(_option, answer["options"]), *refused])
    if not answer["options"]:
        note("No resource can run it.")
    return Exit.DONE if answer["options"] else Exit.REFUSED


def _option(option: Json) -> list[object]:
    seconds = "no estimate yet" if option["seconds"] is None else f"{option['seconds']:,.0f} s"
    cores, starts = (
        reports.cores_on_nodes(option["allocations"]),
        "now" if option["free_now"] else "when free",
    )
    return [option["resource"], cores, option["version"], seconds, starts, ""]
