from typing import Any

from django.core.management import CommandError, CommandParser

from providers.interface import ProviderError
from providers.transports.ssh import Connection
from providers.transports.ssh.login import has_terminal
from scheduler.actions.check.findings import sentence
from scheduler.management.commands._resource import ResourceCommand
from scheduler.models.passes import OF_A_RESOURCE, pass_name, wake
from scheduler.models.writing import writing


class Command(ResourceCommand):
    help = "Log in to a resource by hand. The connection outlives the terminal and the server."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--close", action="store_true", help="Hang up.")

    def handle(self, name: str, close: bool, **_: Any) -> None:
        resource = self.resource_named(name)
        connection = resource.connection
        if connection is None:
            raise CommandError(f"{resource} has no `ssh` settings, so it needs no login.")
        try:
            self.say(_hang_up(connection) if close else _log_in(connection))
        except ProviderError as error:
            raise CommandError(sentence(error)) from None
        if not close:
            with writing():
                wake(*(pass_name(kind, resource.pk) for kind in OF_A_RESOURCE))


def _log_in(connection: Connection) -> str:
    if connection.is_open():
        return f"{connection.name} is connected already."
    if not has_terminal():
        raise CommandError(
            "There is no terminal to answer the login's questions on. Run this in the "
            "foreground of one (through SSH: `ssh -t`)."
        )
    connection.log_in()
    return f"Connected to {connection.name}. Its pinned key is {connection.fingerprint()}."


def _hang_up(connection: Connection) -> str:
    was_open = connection.is_open()
    connection.close()
    if not was_open:
        return f"{connection.name} was not connected."
    return (
        f"Hung up on {connection.name}. Its tasks go on. If a key alone opens it, "
        "the workers log in again."
    )
