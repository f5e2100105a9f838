from argparse import FileType
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from jobferry.commands.quoting import duration
from scheduler.actions import rehearsal
from scheduler.catalog import documents
from scheduler.management.base import SiteCommand, write_table
from scheduler.planning.site import Site
from scheduler.replay import swf
from scheduler.replay.baselines import POLICIES
from scheduler.replay.playing import Job, play
from scheduler.replay.scoring import score

_LINE = "{:<8}  {:>8}  {:>11}  {:>9}  {:>12}  {:>6}"


class Command(SiteCommand):
    help = "Run the planner over past jobs in simulated time, and print slowdown, waits and use."
    changes = False

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add(
            "log",
            nargs="?",
            type=Path,
            metavar="LOG.swf[.gz]",
            help="left out: this site's history",
        )
        add("--policy", action="append", type=str.lower, choices=POLICIES, help="several compare")
        add("--out", type=Path, help="a CSV file for each job's start")
        add("--cores", type=int, help="for a log that does not state its machine's")
        add("--days", type=float, default=30, help="of this site's history (30)")
        add("--catalog", type=FileType("rb"), help="a change to try on this site's history")

    def needs_database(self, options: dict[str, Any]) -> bool:
        return options["log"] is None

    def handle(self, policy: list[str] | None, out: Path | None, **options: Any) -> None:
        if out and len(policy or ()) > 1:
            raise CommandError("--out goes with one policy.")
        site, jobs = self._of_log(**options) if options["log"] else _of_history(**options)
        write_table(out, [], "a")  # a path that is wrong should not cost the wait
        cores = site.capacity
        self.say(f"{len(jobs):,} jobs on {cores:,} cores.")
        self.say(
            _LINE.format("policy", "slowdown", "median wait", "mean wait", "longest wait", "use")
        )
        for name in policy or ["default"]:
            rules, predictor = POLICIES[name]
            if not (played := play(site, jobs, rules(), predictor())):
                raise CommandError("None of the jobs could run on the site as it is.")
            found = score(played, cores)
            waits = map(duration, (found.median_wait, found.mean_wait, found.longest_wait))
            self.say(_LINE.format(name, f"{found.slowdown:.2f}", *waits, f"{found.use:.1%}"))
            if left_out := len(jobs) - len(played):
                self.say(f"{left_out:,} of them could not run with the cores that they had.")
            starts = sorted((each.job.id, each.start) for each in played)
            write_table(out, [("job", "start"), *((job, f"{at:.15g}") for job, at in starts)])

    def _of_log(
        self, log: Path, cores: int | None, catalog: Any, **_: Any
    ) -> tuple[Site, list[Job]]:
        if catalog:
            raise CommandError("--catalog goes with this site's history, not with a log.")
        found = swf.read(log, cores)
        for flaw, count in found.dropped.items():
            self.say(f"Dropped for {flaw}: {count:,}.")
        return found.staged()


def _of_history(days: float, catalog: Any, **_: Any) -> tuple[Site, list[Job]]:
    if not 0 < days <= 36_500:
        raise CommandError("--days must be above 0, and at most 36,500.")
    change = catalog and documents.load(catalog.read(documents.MOST_BYTES + 1))
    site, jobs = rehearsal.history(days, change)
    if not jobs:
        raise CommandError(
            f"Nothing has run here in the last {days:g} days. Give a log, or --days."
        )
    return site, jobs
