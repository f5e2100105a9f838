from typing import Any

from scheduler.cycle.cluster import run_workers
from scheduler.management import service
from scheduler.management.base import SiteCommand


class Command(SiteCommand):
    help = "Run the workers alone, until Ctrl-C."

    def handle(self, **_: Any) -> None:
        self.prepare_this_machine()
        service.run({"workers": run_workers}, lambda: self.say("The workers are running."))
