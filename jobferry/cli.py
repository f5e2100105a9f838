"""The `jobferry` command. Only the server's own commands load Django."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

SERVER_COMMANDS = {
    "serve": "Migrate, then run the web server and the workers.",
    "worker": "Run the workers alone.",
    "adduser": "Add a user.",
    "token": "Print a new API token for a user.",
    "catalog": "Apply a catalog file, or export the catalog.",
    "changepassword": "Set a user's password.",
    "check": "Try all that a task needs on a resource, and say what to mend.",
    "connect": "Log in to a resource by hand, as for a second factor.",
}
_RENAMED = {"check": "checkresource"}  # Django has a `check` of its own

app = typer.Typer(
    help="Runs a lab's scientific packages on the machines that the lab has.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def run(
    package: str,
    files: Annotated[
        list[Path] | None,
        typer.Argument(exists=True, dir_okay=False, help="They fill the input slots in order."),
    ] = None,
    param: Annotated[list[str] | None, typer.Option("--param", "-p", metavar="KEY=VALUE")] = None,
    method: str | None = None,
    name: str | None = None,
    cores: Annotated[int | None, typer.Option(help="Left out: by the pack limits.")] = None,
    memory_mb: int | None = None,
    wall_time: Annotated[float | None, typer.Option(help="In seconds.")] = None,
    resource: str | None = None,
) -> None:
    """Run a package, wait, and print its results. Exits 0 only if the task completed."""
    from jobferry import run as running
    from jobferry.client import ClientError

    fields: dict[str, object] = {
        "method": method,
        "name": name,
        "cores": cores,
        "resource": resource,
    }
    fields |= {"memory_mb": memory_mb, "wall_time": wall_time}
    try:
        completed = running.run(package, files or [], param or [], fields)
    except ClientError as error:
        print(error, file=sys.stderr)
        raise typer.Exit(2) from None
    raise typer.Exit(0 if completed else 1)


def _on_the_server(context: typer.Context) -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "scheduler.config.settings")
    from django.core.management import execute_from_command_line

    name = str(context.info_name)
    execute_from_command_line(["jobferry", _RENAMED.get(name, name), *context.args])


for _name, _help in SERVER_COMMANDS.items():
    _pass_on = {"allow_extra_args": True, "ignore_unknown_options": True}
    app.command(_name, help=_help, add_help_option=False, context_settings=_pass_on)(_on_the_server)


def main() -> None:
    app(prog_name="jobferry")
