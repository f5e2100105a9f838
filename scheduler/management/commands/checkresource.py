import signal
from typing import Any

from django.core.management import CommandError, CommandParser

from scheduler.actions.check import WAIT_SECONDS, Finding, run_check, store
from scheduler.management.commands._resource import ResourceCommand
from scheduler.models import Resource
from scheduler.models.writing import writing

_MARKS = {True: "ok", False: "FAILED", None: "note"}


class Command(ResourceCommand):
    help = "Try all that a task needs on a resource. Exits 0 only if nothing failed."

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> CommandParser:
        known_as = "check" if prog_name == "jobferry" else subcommand
        return super().create_parser(prog_name, known_as, **options)

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--wait",
            type=float,
            default=WAIT_SECONDS,
            metavar="SECONDS",
            help="How long its job may stand in a queue (default: %(default)g).",
        )

    def handle(self, name: str, wait: float, **_: Any) -> None:
        if not 0 <= wait <= 7 * 86400:
            raise CommandError("Give --wait as seconds, from 0 to a week.")
        if not Resource.objects.exists():
            self.prepare_this_machine()
        resource = self.resource_named(name)
        findings: list[Finding] = []

        def tell(finding: Finding) -> None:
            findings.append(finding)
            self.say(f"{_MARKS[finding.ok]:<7} {finding.what}: {finding.words}")

        before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so it clears up
        try:
            run_check(resource, tell, wait)
        except KeyboardInterrupt:
            raise CommandError("The check was stopped.", returncode=130) from None
        finally:
            signal.signal(signal.SIGTERM, before)
        with writing():
            store(resource, "done", findings)
        if failed := [finding.what for finding in findings if finding.ok is False]:
            raise CommandError(f"To mend on {resource}: {', '.join(dict.fromkeys(failed))}.")
