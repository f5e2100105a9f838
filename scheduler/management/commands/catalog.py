from argparse import FileType
from typing import Any

from django.core.management import CommandParser

from scheduler.actions import catalog
from scheduler.actions.seed import register_local
from scheduler.catalog import documents
from scheduler.management.base import SiteCommand


class Command(SiteCommand):
    help = "Apply a catalog file, all or nothing, or print the whole catalog as YAML."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("apply").add_argument("file", type=FileType("rb"), help="- for stdin")
        actions.add_parser("export")

    def handle(self, action: str, **options: Any) -> None:
        register_local()  # so that a file can name it before the first start
        if action == "export":
            self.stdout.write(documents.dump(catalog.export()), ending="")
            return
        with options["file"] as file:
            counts = catalog.apply(documents.load(file.read(documents.MOST_BYTES + 1)))
        applied = ", ".join(f"{section}: {count}" for section, count in counts.items())
        self.say(f"Applied {applied or 'nothing'}.")
