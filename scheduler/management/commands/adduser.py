import sys
from getpass import getpass
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management import CommandError, CommandParser

from scheduler.management.base import SiteCommand
from scheduler.models import User


class Command(SiteCommand):
    help = "Add a user. It asks for a password only at a terminal."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--admin", action="store_true", help="make a superuser")

    def handle(self, name: str, admin: bool, **_: Any) -> None:
        if other := User.objects.filter(username__iexact=name).first():
            raise CommandError(f"The user {other} already exists.")
        user = User(username=name, is_staff=admin, is_superuser=admin)
        user.set_unusable_password()
        try:
            user.full_clean()
            if sys.stdin.isatty() and (password := getpass("Password (empty for tokens only): ")):
                validate_password(password, user)
                if getpass("Again: ") != password:
                    raise CommandError("The two passwords differ.")
                user.set_password(password)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None
        user.save()
        self.say(f"Added {user}.")
