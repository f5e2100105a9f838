"""One status query for all our jobs on a cluster, and no sooner than its settings allow."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

from django.utils import timezone

from providers.batch.provider import Batch
from providers.found import FoundJob
from providers.interface import ProviderError
from scheduler.cycle.lease import Lease
from scheduler.models import Resource

LONGEST_BACK_OFF = 300.0
_MOST_ALIVE = ("running", "unknown", "waiting", "ended")

Listing = Mapping[str, Sequence[FoundJob]]  # by name, the one that is most alive first


def seconds_until_due(resource: Resource, poll_seconds: float) -> float:
    if resource.status_at is None:
        return 0
    pause = max(
        poll_seconds, min(poll_seconds * 2 ** min(resource.status_errors, 12), LONGEST_BACK_OFF)
    )
    since = (timezone.now() - resource.status_at).total_seconds()
    return pause - since if since >= 0 else 0


def ask(lease: Lease, resource: Resource, provider: Batch) -> Listing | None:
    """None if there was no need, it was too soon, or the system did not answer."""
    if seconds_until_due(resource, provider.settings.poll_seconds) > 0:
        return None
    sent = list(resource.jobs.followed().exclude(sent_at=None).only("name", "native_id", "sent_at"))
    if not sent and not resource.status_problem:
        return None
    provider.transport.facts()  # a connection that is down has a back-off of its own
    _store(lease, resource, status_at=timezone.now())
    try:
        found = provider.jobs()
    except ProviderError as error:
        _store(lease, resource, status_errors=resource.status_errors + 1, status_problem=str(error))
        return None
    if resource.status_problem:
        _store(lease, resource, status_errors=0, status_problem="")
    names = {job.name for job in found}
    if gone := [job for job in sent if job.native_id and job.name not in names]:
        days = max((timezone.now() - job.sent_at).days for job in gone if job.sent_at) + 2
        with suppress(ProviderError):  # it only adds a reason
            found += provider.past_jobs([job.native_id for job in gone], days)
    listing: dict[str, list[FoundJob]] = defaultdict(list)
    for each in sorted(found, key=lambda job: _MOST_ALIVE.index(job.state)):
        listing[each.name].append(each)
    return dict(listing)


def _store(lease: Lease, resource: Resource, **fields: object) -> None:
    with lease.writing():
        Resource.objects.filter(pk=resource.pk).update(**fields)
    vars(resource).update(fields)
