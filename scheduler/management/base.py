"""What the server's commands share."""

import csv
import fcntl
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import OperationalError, connection

from scheduler.actions.seed import install_found_programs, register_local, seed_catalog
from scheduler.apps import unapplied_migrations
from scheduler.models import User
from scheduler.problems import Conflict, Refused, unknown


class SiteCommand(BaseCommand):
    """A command that brings the database up to date first, so it works on a new site."""

    requires_system_checks: list[str] = []
    changes = True

    def needs_database(self, options: dict[str, Any]) -> bool:
        return True

    def execute(self, *args: Any, **options: Any) -> Any:
        if self.needs_database(options):
            self._migrate()
        try:
            return super().execute(*args, **options)
        except (Refused, Conflict) as error:
            raise CommandError(
                f"Nothing was changed.\n{error}" if self.changes else error
            ) from None

    def _migrate(self) -> None:
        try:
            connection.ensure_connection()
        except OperationalError as error:
            raise CommandError(f"The database does not answer: {error}") from None
        with Path(settings.DATA, "migrate.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if unapplied_migrations():
                call_command("migrate", verbosity=0, skip_checks=True)

    def say(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()

    def prepare_this_machine(self) -> None:
        seed_catalog()
        register_local()
        for installation in install_found_programs():
            self.say(f"Found {installation}: {installation.program}")

    def user_named(self, name: str) -> User:
        user = User.objects.filter(username=name).first()
        if user is None:
            raise CommandError(
                unknown("user", name, User.objects.values_list("username", flat=True))
            )
        return user


def write_table(path: Path | None, rows: Iterable[Sequence[object]], mode: str = "w") -> None:
    if path is None:
        return
    try:
        with path.open(mode, newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
    except OSError as error:
        raise CommandError(f"{path} cannot be written: {error.strerror}.") from None
