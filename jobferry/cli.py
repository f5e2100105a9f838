"""The `jobferry` command. Only the server's own commands load Django."""

import io
import os
import sys

import click

from jobferry.commands import login, looking, steering, submitting, waiting

CLIENT_COMMANDS = [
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
    "import-runs": "Import past runs from a table or from sacct, to learn from.",
    "replay": "Try queue policies on a log or on this site's history.",
    "backtest": "Try the estimator on past runs, and print its error.",
}
_RENAMED = {
    "check": "checkresource",  # Django has a `check` of its own
    "import-runs": "importruns",
}


class _Commands(click.Group):
    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        clients = [(str(each.name), each.get_short_help_str(80)) for each in CLIENT_COMMANDS]
        with formatter.section("Commands"):
            formatter.write_dl(clients)
        with formatter.section("On the server"):
            formatter.write_dl(list(SERVER_COMMANDS.items()))


@click.group(cls=_Commands, commands=CLIENT_COMMANDS, context_settings={"max_content_width": 100})
def app() -> None:
    """Runs a lab's scientific packages on the machines that the lab has.

    WORK is a task as 123, a workflow as w12, or a name.
    """


@click.pass_context
def _on_the_server(context: click.Context) -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "scheduler.config.settings")
    from django.core.management import execute_from_command_line

    name = str(context.info_name)
    execute_from_command_line(["jobferry", _RENAMED.get(name, name), *context.args])


for _name, _help in SERVER_COMMANDS.items():
    _pass_on = {"allow_extra_args": True, "ignore_unknown_options": True}
    app.command(_name, help=_help, add_help_option=False, context_settings=_pass_on)(_on_the_server)


def main() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the locale
    app(prog_name="jobferry")
