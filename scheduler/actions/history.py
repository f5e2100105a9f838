"""Past runs: importing them as samples, reading samples as runs, and forgetting them."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache

from django.db.models import QuerySet
from django.db.models.functions import Lower
from django.utils import timezone

from scheduler.actions.lining_up import Liner
from scheduler.estimation.past import LONGEST_NAME, Past, PastRun, check_size
from scheduler.estimation.sacct import read_jobs
from scheduler.estimation.tables import read_runs
from scheduler.models import Fit, Package, Resource, Sample, User
from scheduler.models.jobs import PREFIX
from scheduler.models.passes import FIT, wake
from scheduler.models.rows import insert_rows
from scheduler.models.writing import writing
from scheduler.planning.terms import count
from scheduler.problems import check_storable, refuse

OUR_JOB = re.compile(rf"{PREFIX}(?:[0-9a-f]{{13}}|[0-9a-f]{{4,12}}\+)")
EVERYDAY_WORDS = ("script", "program")  # in a job's name, they do not mean those packages
MOST_NAMED = 10


@dataclass
class Imported:
    added: int = 0
    known: int = 0
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        before = f" {self.known:,} had been imported before." if self.known else ""
        return f"Imported {count(self.added, 'run')}.{before}"


def read_past(content: bytes, package: str = "", machine: str = "") -> Past:
    """The runs in a table or in the output of sacct. It needs no database."""
    check_size(content)
    return read_jobs(content) or read_runs(content, package, machine)


def import_runs(content: bytes, package: str = "", resource: str = "") -> Imported:
    """All or nothing. `package` and `resource`, where given, hold for every run."""
    package, resource = package.strip().lower(), resource.strip()
    for name, given in {"package": package, "resource": resource}.items():
        check_storable(given, name)
        if len(given) > LONGEST_NAME:
            raise refuse(name, f"Give a name of up to {LONGEST_NAME} characters.")
    past = read_past(content, package, resource)
    packages = {row.name.lower(): row for row in Package.objects.all()}
    _name_packages(past, package, packages)
    _name_resources(past, resource)
    liners = {
        name: Liner(packages[name].spec if name in packages else None)
        for name in sorted({run.package for run in past.runs})
    }
    samples = _samples(past.runs, liners)
    with writing():
        known = set(Sample.objects.exclude(imported="").values_list("imported", flat=True))
        new = {each.imported: each for each in samples if each.imported not in known}
        insert_rows(new.values())
        if new:
            wake(FIT)
    return Imported(len(new), len(samples) - len(new), _notes(past, liners))


def forget(samples: QuerySet[Sample]) -> None:
    """Delete samples, and what was learned from them. Call it inside `writing`."""
    fits = Fit.objects.alias(name=Lower("package__name"))
    fits.filter(name__in=samples.order_by().values("package")).delete()
    samples.delete()
    wake(FIT)


def _name_packages(past: Past, given: str, known: Collection[str]) -> None:
    if not past.from_sacct:
        if given and len(named := {run.package.lower() for run in past.runs} - {given}) > 1:
            message = f"The table names several packages: {_listed(named)}. Leave this out."
            raise refuse("package", message)
        for run in past.runs:
            run.package = given or run.package.lower()
        return
    package_in, kept = _finder(known), []
    for run in past.runs:
        if OUR_JOB.fullmatch(run.package):
            past.skipped["that jobferry sent itself"] += 1
        elif name := given or package_in(run.package):
            run.package = name
            kept.append(run)
        else:
            past.skipped["with no package in the name; give the package to import them"] += 1
    past.runs = kept


def _finder(names: Collection[str]) -> Callable[[str], str]:
    """Finds the first package that is a word of a job's name. Digits may follow, as in orca6."""
    words = sorted(set(names) - set(EVERYDAY_WORDS), key=len, reverse=True)
    pattern = re.compile(rf"(?<![a-z])(?:{'|'.join(map(re.escape, words))})(?![a-z])")
    return lambda job: match[0] if (match := pattern.search(job.lower())) else ""


def _name_resources(past: Past, given: str) -> None:
    """A partition stands for the resource that has it, if only one does."""
    resources = dict(Resource.objects.values_list("name", "queues"))
    spelled: dict[str, str] = {}
    if past.from_sacct and not given:
        owners = [(queue.lower(), name) for name, queues in resources.items() for queue in queues]
        counts = Counter(queue for queue, _ in owners)
        spelled = {queue: name for queue, name in owners if counts[queue] == 1}
    spelled |= {name.lower(): name for name in resources}
    for run in past.runs:
        if not (name := given or run.machine):
            raise refuse("resource", f"Line {run.line} names no partition. Give the resource.")
        run.machine = spelled.setdefault(name.lower(), name)
    if strange := {run.machine for run in past.runs} - resources.keys():
        past.notes.append(f"Kept, though the catalog has no such resource: {_listed(strange)}.")


def _samples(runs: list[PastRun], liners: dict[str, Liner]) -> list[Sample]:
    """In the order in which they ended, as measured samples are."""
    users, now = dict(User.objects.values_list("username", "id")), timezone.now()
    zone = timezone.get_default_timezone()
    ended = cache(lambda at: min(at.replace(tzinfo=at.tzinfo or zone), now) if at else now)
    samples = [
        Sample.new(
            package=run.package,
            **liners[run.package].line_up(run.line, run.values),
            resource=run.machine,
            cores=run.cores,
            seconds=run.seconds,
            peak_memory_mb=math.ceil(run.peak_memory_mb),
            cut_short=run.cut_short,
            person=users.get(run.user),
            wall_time=run.wall_time,
            wait_seconds=run.wait_seconds,
            imported=run.identity,
            at=ended(run.ended),
        )
        for run in runs
    ]
    return sorted(samples, key=lambda sample: sample.at)


def _notes(past: Past, liners: dict[str, Liner]) -> list[str]:
    notes = [f"Skipped {count(n, 'job')} {why}." for why, n in past.skipped.most_common()]
    if strange := [name for name, liner in liners.items() if liner.spec is None]:
        notes.append(f"Kept, though the catalog has no such package: {_listed(strange)}.")
    for name, liner in liners.items():
        if methods := liner.unknown_methods:
            notes.append(f"Kept, though {name} has no such method: {_listed(methods)}.")
        if columns := liner.left_out:
            notes.append(
                f"Left out, as {name} has no such parameter or feature: {_listed(columns)}."
            )
    return notes + past.notes


def _listed(names: Collection[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(sorted(names)[:MOST_NAMED]) + more
