from typing import Any

from django.core.management import CommandParser

from scheduler.management.base import SiteCommand
from scheduler.models import Token


class Command(SiteCommand):
    help = "Print a new API token for a user. It is good until an admin deletes it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")

    def handle(self, name: str, **_: Any) -> None:
        self.say(Token.issue(self.user_named(name)))
