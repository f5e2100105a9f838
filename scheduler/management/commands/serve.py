import os
import socket
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.management import CommandParser
from django.urls import reverse

from scheduler.accounts import first_admin
from scheduler.cycle.cluster import run_workers
from scheduler.management import service, webserver
from scheduler.management.base import SiteCommand


class Command(SiteCommand):
    help = "Migrate, then run the web server and the workers until Ctrl-C."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--no-worker", action="store_true", help="run the web server alone")

    def handle(self, host: str, port: int, no_worker: bool, **_: Any) -> None:
        address = webserver.free_address(host, port)
        if address in ("0.0.0.0", "::"):
            host = socket.gethostname()
        host = f"[{host}]" if ":" in host else host
        settings.ALLOWED_HOSTS.append(host)
        self.prepare_this_machine()
        url = f"http://{host}:{port}"
        lines = [f"jobferry is at {url}/ with its data in {settings.DATA}. Ctrl-C stops it."]
        link = url + reverse("first_admin", args=[first_admin.issue_key()])
        if first_admin.needed():
            lines.append(f"Create the first admin with this one-time link:\n  {link}")
        if os.geteuid() == 0:
            lines.append("Run it as an ordinary user: root's tasks can read all of /etc.")

        def started() -> None:
            webserver.wait_until_listening(address, port)
            self.say("\n".join(lines))

        jobs: dict[str, Callable[[], None]] = {} if no_worker else {"workers": run_workers}
        service.run(
            jobs | {"web server": lambda: webserver.WebServer(address, port).run()}, started
        )
        self.say("Stopped. Running tasks go on, and the next start picks them up.")
