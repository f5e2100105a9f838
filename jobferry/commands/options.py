"""What several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from jobferry.client import Client
from jobferry.commands.exits import Exit, with_exit_code
from jobferry.commands.terminal import note, one_line
from jobferry.errors import ClientError

Function = Callable[..., Any]


def command(function: Callable[..., Exit | None]) -> click.Command:
    """Each takes --json, and ends with one of our exit codes."""
    made = click.command()(with_exit_code(function))
    made.params.append(
        click.Option(["--json", "as_json"], is_flag=True, help="Only JSON on stdout.")
    )
    return made


def together(*options: Callable[[Function], Function]) -> Callable[[Function], Function]:
    def add(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return add


def connect() -> Client:
    return Client(notify=note)


def recent(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    try:
        found = Client(patience=0).ls(limit=50)
    except ClientError:
        return []
    words = {work.ref: one_line(f"{work.name} {work.state}".strip()) for work in found}
    # Bash would split any other name, and might expand it.
    plain = [work for work in found if work.name.replace("-", "_").isidentifier()]
    words |= {work.name: f"{work.ref} {work.state}" for work in reversed(plain)}
    return [CompletionItem(word, help=words[word]) for word in words if word.startswith(typed)]


PATH = click.Path(path_type=Path, readable=False)  # our own errors also come as JSON
PRIORITY = click.Choice(["low", "normal", "high", "urgent"], case_sensitive=False)

work = click.argument("work", shell_complete=recent)
_step = click.option("--step", metavar="NAME", help="A step of the workflow.")
one_task = together(
    _step, click.option("--number", "-n", type=click.IntRange(1), help="A task of that step.")
)
some_tasks = together(
    _step, click.option("--numbers", "-n", metavar="RANGE", help="Tasks by number, such as 3,7-9.")
)
params = click.option(
    "--param", "-p", "pairs", multiple=True, metavar="KEY=VALUE", help="A parameter."
)
timeout = click.option(
    "--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Then stop waiting."
)
