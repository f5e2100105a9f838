"""Fit: learn from the runs that have ended. No other pass ever waits for it."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from django.db.models import OuterRef, Subquery
from django.db.models.functions import Lower
from django.utils import timezone
from django_q.signing import SignedPackage

from scheduler.actions import estimates, lanes, reckoning
from scheduler.actions.queue import QUEUED, WAITING
from scheduler.actions.snapshot import read_site
from scheduler.cycle.lease import Lease
from scheduler.estimation import delays
from scheduler.estimation.sources import Learned
from scheduler.models import Fit, LaunchRule, Package, Resource, Sample
from scheduler.models.measurements import LONG_RUNS
from scheduler.models.packages import digest_of
from scheduler.models.passes import PLAN, wake
from scheduler.models.rows import update_rows
from scheduler.planning.site import Delays, Site

log = logging.getLogger(__name__)

IDLE_SECONDS = 600.0
FORMAT = 1  # of what is stored; a change has all models fitted anew
MOST_SAMPLES = 1500  # of the latest, and as many of the long ones, which a sweep must not push out
MOST_SORTED = 1000  # queued tasks that get a new estimate
REST = 10  # times as long as a fit took, before the package's next

_LAST = Sample.objects.filter(package=Lower(OuterRef("name"))).order_by("-id").values("id")[:1]


def fit(lease: Lease) -> float:
    site = cache(read_site)
    more = reckoning.reckon(lambda: site().capacity, lease.writing)
    packages = Package.objects.annotate(last=Subquery(_LAST)).exclude(last=None).only("name")
    fits = {row.package_id: row for row in Fit.objects.defer("learned")}
    formulas = list(map(str, LaunchRule.objects.exclude(seconds="").values_list()))
    again_in, fitted = 0 if more else IDLE_SECONDS, False
    for package in packages:
        row, last = fits.get(package.pk), vars(package)["last"]
        stamp = digest_of([FORMAT, last, formulas])
        if row and row.stamp == stamp and estimates.is_readable(site(), package.name.lower()):
            continue
        rest = _rest_after(row) - (timezone.now() - row.at).total_seconds() if row else 0
        if rest > 0:
            again_in = min(again_in, rest)
            continue
        _refit(lease, row or Fit(package=package), package.name.lower(), site(), stamp, last)
        fitted = True
    if fitted:
        _learn_delays(lease)
    return again_in


def _rest_after(row: Fit) -> float:
    """One more run tells less, the more there have been."""
    return min(REST * row.took * max(row.runs / 300, 1), max(row.took, 60))


def _refit(lease: Lease, row: Fit, package: str, site: Site, stamp: str, last: int) -> None:
    began = time.monotonic()
    own = Sample.objects.filter(package=package, id__lte=last).order_by("-id")
    found = {*own[:MOST_SAMPLES], *own.filter(LONG_RUNS)[:MOST_SAMPLES]}
    samples = sorted(found, key=lambda sample: (sample.at, sample.pk))
    learned, problem = _learn(package, samples, site, estimates.unpacked(row if row.pk else None))
    row.stamp, row.last_sample, row.runs = stamp, last, len(samples)
    row.method, row.problem = learned.model.method if learned.model else "", problem
    row.learned, row.at = SignedPackage.dumps(learned), timezone.now()
    row.took = time.monotonic() - began
    with lease.writing():
        # Whoever deletes samples deletes the fit too.
        if (
            Fit.objects.filter(pk=row.pk) if row.pk else Package.objects.filter(pk=row.package_id)
        ).exists():
            row.save()
    _sort_anew(lease, package)


def _learn(
    package: str, samples: Sequence[Sample], site: Site, earlier: Learned
) -> tuple[Learned, str]:
    # Not before it is needed: numpy would stay in every worker.
    from scheduler.estimation import apart, fitting, habits

    runs, usual = [estimates.run_of(sample, site) for sample in samples], habits.Habits()
    for each in samples:
        if each.person is not None and each.wall_time:
            usual.learn(each.person, each.cores, each.wall_time, each.seconds, each.at.timestamp())
    full = fitting.fit if fitting.is_light(runs) else apart.fit_apart
    ways: dict[str, Callable[[], Any]] = {
        "": lambda: full(runs, earlier.model),
        "The full fit failed, so only the latest runs are used. ": lambda: fitting.fit(runs[-10:]),
    }
    for problem, way in ways.items():
        try:
            model = way()
        except Exception as error:  # it would come back in every pass, before the other packages
            log.warning("The model of %s could not be fitted: %r", package, error)
        else:
            return Learned(model, usual), (problem + " ".join(model.notes)).strip()
    return Learned(None, usual), "No model could be fitted, so only formulas are used."


def _sort_anew(lease: Lease, package: str) -> None:
    """The first that wait go into the lanes that the new model gives them."""
    rows = [row for row in WAITING.order_by("head") if row.demand["package"] == package]
    if not rows:
        return
    site, rows = read_site(), rows[:MOST_SORTED]
    # A stale demand must not pass for a fresh one. The plan pass sorts those tasks.
    demands = {row.pk: lanes.stored_demand(row) for row in rows if not lanes.is_stale(row, site)}
    each = MOST_SORTED // len(rows)
    firsts = [t for pk in demands for t in QUEUED.filter(lane=pk).defer("metadata", "tags")[:each]]
    before = {task.pk: task.lane_id or 0 for task in firsts}
    groups = lanes.sort([(task, demands[before[task.pk]]) for task in firsts], site)
    with lease.writing():
        lanes.assign(groups, site)
        moved = {task.pk: task for task in firsts if task.lane_id != before[task.pk]}
        still = QUEUED.filter(pk__in=moved).values_list("id", "lane")
        update_rows([moved[pk] for pk, lane in still if lane == before[pk]], ["lane"])
        wake(PLAN)


def _learn_delays(lease: Lease) -> None:
    seen: dict[str, list[delays.Seen]] = defaultdict(list)
    columns = ("resource", "cores", "wait_seconds", "copy_seconds", "features__input_bytes")
    for name, cores, wait, copy, size in Sample.objects.order_by("-id").values_list(*columns)[:500]:
        seen[name].append(
            delays.Seen(cores, wait, copy, size / 2**20 if isinstance(size, int | float) else 0)
        )
    with lease.writing():
        for pk, name, earlier in Resource.objects.filter(name__in=seen).values_list(
            "pk", "name", "delays"
        ):
            Resource.objects.filter(pk=pk).update(
                delays=vars(delays.learn(seen[name], Delays(**earlier)))
            )
