from argparse import FileType
from typing import Any

from django.core.management import CommandParser

from scheduler.actions.history import import_runs
from scheduler.actions.seed import register_local
from scheduler.estimation.past import MOST_BYTES
from scheduler.management.base import SiteCommand


class Command(SiteCommand):
    help = "Import past runs from a table or from the output of sacct, all or nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=FileType("rb"), help="- for stdin")
        parser.add_argument("--package", default="", metavar="NAME", help="of every run")
        parser.add_argument("--resource", default="", metavar="NAME", help="of every run")

    def handle(self, package: str, resource: str, **options: Any) -> None:
        register_local()  # so that a file can name it before the first start
        with options["file"] as file:
            imported = import_runs(file.read(MOST_BYTES + 1), package, resource)
        self.say("\n".join([str(imported), *imported.notes]))
