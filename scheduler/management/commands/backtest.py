import bisect
from argparse import FileType
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from scheduler.actions.estimates import run_of
from scheduler.actions.history import read_past
from scheduler.actions.snapshot import read_site
from scheduler.estimation.backtest import WARM_UP, Scores, backtest, score
from scheduler.estimation.past import MOST_BYTES
from scheduler.estimation.runs import Run
from scheduler.management.base import SiteCommand, write_table
from scheduler.models import Sample
from scheduler.planning.estimate import Estimate
from scheduler.planning.terms import count

MOST_SAMPLES = 20_000
FIRST_GUESS = 60.0
WIDE = 60  # a guess's range reaches this many times up and down

Rows = Sequence[tuple[str, Run]]


class Command(SiteCommand):
    help = "Predict each past run from those before it, and print how well that went."
    changes = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "file",
            nargs="?",
            type=FileType("rb"),
            metavar="RUNS.csv",
            help="- for stdin; without it, this site's samples",
        )
        parser.add_argument("--out", type=Path, help="a CSV file for seconds, low and high")

    def needs_database(self, options: dict[str, Any]) -> bool:
        return options["file"] is None

    def handle(self, out: Path | None, **options: Any) -> None:
        rows = self._rows(options["file"])
        write_table(out, [], "a")  # a path that is wrong should not cost the wait
        estimates = backtest(rows)
        write_table(out, [("seconds", "low", "high"), *_predictions(rows, estimates)])
        self.say("\n".join(_report(len(rows), score(rows, estimates))))

    def _rows(self, file: Any) -> Rows:
        if file is None:
            newest = Sample.objects.order_by("-id")[:MOST_SAMPLES]
            site = read_site()
            return [(sample.package, run_of(sample, site)) for sample in newest][::-1]
        with file:
            past = read_past(file.read(MOST_BYTES + 1), machine="unknown")
        return [(run.package.lower(), run.as_run()) for run in past.runs]


def _predictions(rows: Rows, estimates: Sequence[Estimate | None]) -> Iterator[list[str]]:
    """Scripts read numbers in every row, so a run with no estimate gets a wide guess."""
    above: list[float] = []
    for (_, run), estimate in zip(rows, estimates, strict=True):
        if estimate:
            numbers = (estimate.seconds, estimate.low, estimate.high)
        else:
            middle = len(above) // 2
            guess = (above[middle] + above[~middle]) / 2 if above else FIRST_GUESS
            numbers = (guess, guess / WIDE, guess * WIDE)
        yield [f"{number:.8g}" for number in numbers]
        bisect.insort(above, run.seconds)


def _report(runs: int, scores: Scores) -> Iterator[str]:
    yield f"{count(runs, 'run')}. Those after a package's first {WARM_UP} are scored."
    if not scores.overall.runs:
        return
    lines = {name: each for name, each in scores.packages.items() if each.runs}
    lines["(all)"] = scores.overall
    width = max(len("package"), *map(len, lines))
    yield f"{'package':<{width}}  scored  median error  within the 80% range"
    for name, each in lines.items():
        yield f"{name:<{width}}  {each.runs:>6}  {each.error:>12.1%}  {each.coverage:>20.1%}"
