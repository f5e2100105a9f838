"""Drive: one pass for one resource. Read what changed, then launch, cancel and release."""

import logging
import time
from typing import cast

from django.conf import settings
from django.utils import timezone

from providers.batch.jobs import QueueReport
from providers.batch.provider import Batch
from providers.interface import Fenced, Provider, ProviderError
from providers.runner.protocol import Hold
from scheduler.actions import inspect, settle
from scheduler.actions.snapshot import read_node
from scheduler.cycle.jobs import status
from scheduler.cycle.jobs.queueing import Queueing
from scheduler.cycle.lease import Lease
from scheduler.cycle.reconcile import Orders, Reconciler
from scheduler.cycle.staging import offers
from scheduler.models import Attempt, Event, Node, Outcome, Resource
from scheduler.models.passes import DRIVE, PLAN, bell_path, wake
from scheduler.models.prepared import selecting
from scheduler.models.transitions import moving
from scheduler.models.writing import on_postgresql
from scheduler.planning.placement import whole
from scheduler.planning.terms import clause
from scheduler.problems import unknown

log = logging.getLogger(__name__)

IDLE_SECONDS = 60.0
DISABLED_SECONDS = 365 * 86400.0  # saving a resource wakes its pass
QUICKEST_SECONDS = 0.1

_nodes = selecting(lambda pk: Node.objects.filter(resource=pk).select_related("resource"))


def drive(lease: Lease, resource: Resource) -> float:
    if not _claim(lease, resource):
        return 0
    if resource.problem and resource.is_retired:
        return DISABLED_SECONDS
    provider = resource.connect(lease.fence, (str(bell_path()), f"{lease.name}\n"), DRIVE)
    try:
        if not resource.inspected_at:
            inspection = provider.inspect()
            with lease.writing():
                inspect.record(resource, inspection)
        return _round(lease, resource, provider)
    except Fenced as fenced:
        # If the lease is still ours, the database is an older copy: its attempts may have run.
        with lease.writing():
            lease.catch_up(fenced.fence)
            Attempt.objects.active().filter(resource=resource).update(journal="unknown")
        return 0
    except ProviderError as error:
        # Silence is not an outcome: only attempts that never left us are touched.
        with lease.writing(), moving() as move:
            _note_problem(resource, str(error))
            unsent = Attempt.objects.active().filter(resource=resource, journal="")
            settle.without_record(list(unsent.with_tasks()), Outcome.WITHDRAWN, move)
        raise


def _round(lease: Lease, resource: Resource, provider: Provider) -> float:
    listing = status.ask(lease, resource, provider) if isinstance(provider, Batch) else None
    began = time.monotonic()
    report, cluster = provider.poll(), None
    took = time.monotonic() - began
    with lease.writing(), moving() as move:
        _note_problem(
            resource, report.problem or resource.status_problem or _missing_queue(resource)
        )
        if isinstance(provider, Batch):
            cluster = Queueing(resource, provider, cast(QueueReport, report), listing, move.now)
            report = cluster.read()
        grace = provider.settings.grace_seconds
        orders = Reconciler(resource, report, grace, move).run(cluster.untouched if cluster else ())
        if cluster:
            cluster.prepare(orders.launch, resource.problem)
            orders.release = [name for name in orders.release if name in cluster.in_pilots]
        news = move.tasks or orders.launch or orders.cancel or (cluster and cluster.has_news)
        if news and resource.is_remote:
            resource.news_at = move.now
            Resource.objects.filter(pk=resource.pk).update(news_at=move.now)
    _send(provider, resource, orders, cluster)
    poll_seconds = provider.settings.poll_seconds
    in_use = orders.launch or report.ended or report.running or (cluster and cluster.report.jobs)
    if not (in_use or resource.problem or resource.busy):
        return IDLE_SECONDS if resource.enabled else DISABLED_SECONDS
    if not resource.is_remote:
        return (
            min(poll_seconds, 1)
            if report.waiting or orders.launch or report.problem
            else poll_seconds
        )
    # Its runners cannot ring us, so we look the sooner the more lately something has happened.
    quiet = (timezone.now() - (resource.news_at or timezone.now())).total_seconds()
    again_in = min(max(quiet / 4, QUICKEST_SECONDS, min(took, 1) * 2), poll_seconds)
    until_status = status.seconds_until_due(resource, poll_seconds) if cluster else 0
    return min(again_in, until_status) if until_status > 0 else again_in


def _claim(lease: Lease, resource: Resource) -> bool:
    if on_postgresql() and not resource.host:
        with lease.writing():
            Resource.objects.filter(pk=resource.pk, host="").update(host=settings.HOST_NAME)
        resource.refresh_from_db()
    return resource.driven_here


def _missing_queue(resource: Resource) -> str:
    queue = resource.settings.get("queue")
    if queue and resource.queues and queue not in resource.queues:
        words = clause(unknown("queue", queue, resource.queues))
        return f"an admin must correct its setting `queue`: {words}"
    return ""


def _note_problem(resource: Resource, problem: str) -> None:
    if problem != resource.problem:
        Resource.objects.filter(pk=resource.pk).update(problem=problem)
        if not (problem and resource.problem):
            state = "down" if problem else "up"
            log.warning("The resource %s is %s%s", resource, state, problem and f": {problem}")
            Event.objects.create(
                kind="resource", resource=resource.name, state=state, at=timezone.now()
            )
        resource.problem = problem
        wake(PLAN)


def _send(provider: Provider, resource: Resource, orders: Orders, cluster: Queueing | None) -> None:
    if cluster:
        cluster.send_first()
    if orders.cancel:
        provider.cancel(orders.cancel)
    if orders.withdraw:
        provider.withdraw(orders.withdraw)
    if cluster:
        cluster.launch(offers(orders.launch))
    elif orders.launch:
        nodes = [cast(Hold, vars(whole(read_node(row)))) for row in _nodes(resource.pk)]
        provider.launch(offers(orders.launch), nodes)
    if orders.release:
        provider.release(orders.release)
