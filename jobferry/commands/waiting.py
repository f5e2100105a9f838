"""`jobferry wait`, which is also how `run` and `submit` end."""

from jobferry.client import Client
from jobferry.commands import options, progress, reports
from jobferry.commands.exits import Exit, exit_of
from jobferry.commands.options import command, connect
from jobferry.commands.terminal import note, out, out_json
from jobferry.errors import Unreachable
from jobferry.work import Task, Work, Workflow

MOST_ROWS = 200  # that are printed unasked


@command
@options.work
@options.timeout
def wait(work: str, timeout: float | None, as_json: bool) -> Exit:
    """Wait for work to end, and print its results. Exits 0 only if it completed."""
    client = connect()
    return see_through(client, client.get(work), timeout, as_json)


def see_through(client: Client, work: Work, timeout: float | None, as_json: bool) -> Exit:
    goes_on = (
        f"{work} goes on.\n  To attach: jobferry wait {work.ref}\n"
        f"  To cancel: jobferry cancel {work.ref}"
    )
    try:
        with progress.watching() as show:
            work = client.wait(work, timeout=timeout, progress=show)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"Detached. {goes_on}") from None
    except Unreachable as error:
        raise Unreachable(f"{error}\n{goes_on}") from None
    note(reports.status_line(work))
    if isinstance(work, Task):
        _note_edits(work)
    if as_json:
        table = client.table(work) if isinstance(work, Workflow) else work.raw
        results = {key: table[key] for key in ("results", "units")}
        out_json(reports.as_data(work) | results | {"attached": work.attached})
    elif isinstance(work, Task):
        for line in reports.result_lines(work):
            out(line)
    elif isinstance(work, Workflow) and sum(work.counts.values()) <= MOST_ROWS:
        reports.out_results(client.results(work))
    else:
        note(f"For its results: jobferry get {work.ref} --table results.csv")
    for line in _advice(work):
        note(f"  {line}")
    return exit_of(work)


def _note_edits(task: Task) -> None:
    for edit in task.attempts[-1]["edits"] if task.attempts else []:
        before, after = edit["before"], edit["after"]
        change = f"{before!r} became {after!r}" if before else f"{after!r} was added"
        note(f"In the working copy of {edit['file']}, {change}.")


def _advice(work: Work) -> list[str]:
    """What a person can do now."""
    ref, lines = work.ref, []
    if isinstance(work, Workflow):
        stopped = ",".join(state for state in ("failed", "cancelled") if work.counts.get(state))
        if stopped:
            lines.append(f"To list what did not complete: jobferry ls {ref} --state {stopped}")
        manual = work.blocked and work.reason_code == "manual_start"
        if stopped or not (work.completed or manual):
            lines.append(f"To run again what did not complete: jobferry retry {ref}")
        if manual:
            lines.append(f"To start it: jobferry start {ref} [-p KEY=VALUE]")
    elif isinstance(work, Task):
        if work.state == "failed" and work.attempts:
            lines.append(f"To see what it wrote: jobferry logs {ref} [--stderr]")
        elif work.blocked and work.reason_code == "manual_start":
            lines.append(f"To start it: jobferry start {ref} [-p KEY=VALUE]")
        elif work.blocked:
            lines.append(f"To run again what holds it back: jobferry retry w{work.workflow}")
    return [*lines, f"To give it up: jobferry cancel {ref}"] if work.blocked else lines
