"""The `jobferry` command. Only the server's own commands load Django."""

import io
import os
import sys
from collections.abc import Callable

import typer

from jobferry.commands import login, looking, steering, submitting, waiting
from jobferry.commands.exits import Exit, with_exit_code

CLIENT_COMMANDS: list[Callable[..., Exit | None]] = [
    login.login,
    submitting.run,
    submitting.submit,
    submitting.quote,
    looking.ls,
    looking.show,
    looking.why,
    looking.logs,
    waiting.wait,
    looking.get,
    steering.cancel,
    steering.retry,
    steering.start,
    steering.priority,
]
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


def _on_the_server(context: typer.Context) -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "scheduler.config.settings")
    from django.core.management import execute_from_command_line

    name = str(context.info_name)
    execute_from_command_line(["jobferry", _RENAMED.get(name, name), *context.args])


def _app(asked: str) -> typer.Typer:
    app = typer.Typer(pretty_exceptions_enable=False, no_args_is_help=True)
    app.callback(help="Runs a lab's scientific packages on the machines that the lab has.")(
        lambda: None
    )
    # Typer takes a while over each command's options, so it gets only the one that is asked for.
    for command in [each for each in CLIENT_COMMANDS if each.__name__ == asked] or CLIENT_COMMANDS:
        app.command()(with_exit_code(command))
    for name, words in SERVER_COMMANDS.items():
        app.command(
            name,
            help=words,
            add_help_option=False,
            context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
            rich_help_panel="On the server",
        )(_on_the_server)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the locale
    _app(sys.argv[1] if sys.argv[1:] else "")(prog_name="jobferry")
