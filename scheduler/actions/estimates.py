"""Estimates for tasks, from what the fit pass has stored."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial

from django_q.signing import SignedPackage

from scheduler.estimation.runs import Run
from scheduler.estimation.sources import Learned, Subject
from scheduler.models import Fit, Sample, Task
from scheduler.planning.estimate import Estimate
from scheduler.planning.limits import fact, rule_for
from scheduler.planning.options import Prospects
from scheduler.planning.site import Demand, Person, Site, Timing, Way

log = logging.getLogger(__name__)

Asked = Sequence[tuple[Subject, Way]]
Found = Sequence[Estimate | None]

NOTHING = Learned()
ANYONE = Person(0, superuser=True)

_loaded: dict[str, tuple[str, Learned]] = {}  # by package, with its stamp


def learned(site: Site, package: str) -> Learned:
    if (stamp := site.fitted.get(package)) is None:
        return NOTHING
    if _loaded.get(package, ("",))[0] != stamp:
        _loaded[package] = (
            stamp,
            unpacked(Fit.objects.filter(package__name__iexact=package).first()),
        )
    return _loaded[package][1]


def unpacked(fit: Fit | None) -> Learned:
    try:
        found: Learned = SignedPackage.loads(fit.learned) if fit else NOTHING
    except Exception as error:  # another version's, or signed with another key; it is fitted anew
        log.warning("The %s cannot be read: %s", fit, error)
        return NOTHING
    return found


def is_readable(site: Site, package: str) -> bool:
    return package not in site.fitted or learned(site, package) is not NOTHING


def subject_of(task: Task) -> Subject:
    features = task.sizing.get("features", {})
    return Subject(task.method, task.params, features, task.owner_id, task.wall_time)


def run_of(sample: Sample, site: Site) -> Run:
    """With what today's launch rules would give for it."""
    rule = None
    if any(each.seconds for each in site.rules):
        facts = tuple(fact(name, value) for name, value in sample.params.items())
        demand = Demand(sample.package, sample.method, facts=facts)
        for there in (r for r in site.resources if r.name == sample.resource and r.nodes):
            rule = rule_for(site, demand, there, there.nodes[0])
    subject = Subject(sample.method, sample.params, sample.features)
    case = subject.case(Way(sample.resource, sample.cores, 1, rule))
    return Run(case, sample.seconds, sample.cut_short, sample.peak_memory_mb)


def has_estimates(site: Site, package: str) -> bool:
    return package in site.fitted or any(
        r.seconds and r.package in ("", package) for r in site.rules
    )


def estimated(site: Site, package: str, asked: Asked) -> Sequence[Estimate | None]:
    return _safely(site, package, lambda source: source.estimates(asked, time.time()))


def peaks(site: Site, package: str, asked: Asked) -> Sequence[Estimate | None]:
    """Of memory, in MB."""
    return _safely(site, package, lambda source: source.memory(asked))


def _safely(site: Site, package: str, ask: Callable[[Learned], Found]) -> Found:
    """A model that fails leaves the formula; it never stops a task."""
    source = learned(site, package)
    try:
        return ask(source)
    except Exception:
        log.exception("The model of %s failed, so its launch rules' formulas are used.", package)
        return ask(NOTHING)


def timing(site: Site, task: Task, package: str) -> Timing | None:
    if not has_estimates(site, package):
        return None
    subject = subject_of(task)
    known: dict[Way, Estimate | None] = {}

    def estimates(ways: Sequence[Way]) -> list[Estimate | None]:
        if new := [way for way in ways if way not in known]:
            found = estimated(site, package, [(subject, way) for way in new])
            known.update(zip(new, found, strict=True))
        return [known[way] for way in ways]

    return estimates


def at_least_cores(site: Site, tasks: Sequence[tuple[Task, Demand]]) -> list[Estimate | None]:
    """One figure for each task, by which it is compared with the others."""
    known, way_of = cache(partial(has_estimates, site)), cache(partial(_usual_way, site))
    asked: dict[str, dict[int, tuple[Subject, Way]]] = defaultdict(dict)
    for index, (task, demand) in enumerate(tasks):
        if known(demand.package) and (way := way_of(demand.undated())):
            asked[demand.package][index] = subject_of(task), way
    found: dict[int, Estimate | None] = {}
    for package, own in asked.items():
        found.update(zip(own, estimated(site, package, list(own.values())), strict=True))
    return [found.get(index) for index in range(len(tasks))]


def _usual_way(site: Site, demand: Demand) -> Way | None:
    ways = [
        Way(resource.name, terms.least, demand.nodes or 1, terms.rule)
        for resource, terms, _ in Prospects(site, demand, ANYONE).fits
    ]
    return min(ways, key=lambda way: not (way.rule and way.rule.seconds), default=None)
