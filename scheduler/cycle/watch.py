"""Watch: look at a resource's nodes and, on a cluster, at everyone's jobs."""

import time

from django.utils import timezone

from providers.interface import ProviderError
from scheduler.actions import survey
from scheduler.actions.inspect import NOT_LISTED
from scheduler.cycle.lease import Lease
from scheduler.models import Resource
from scheduler.models.passes import WATCH

HERE_SECONDS = 600.0
POLLS_BETWEEN = 4
REST_FACTOR = 50  # a large cluster's listing takes at most this part of the time


def watch(lease: Lease, resource: Resource) -> float:
    provider, began = resource.connect(line=WATCH), time.monotonic()
    usual = POLLS_BETWEEN * provider.settings.poll_seconds if resource.is_remote else HERE_SECONDS
    if resource.inspected_at is None or not resource.enabled or not resource.driven_here:
        return usual  # the first inspection is the drive pass's, which says why it fails
    if not resource.is_remote and (timezone.now() - resource.inspected_at).total_seconds() < 60:
        return usual
    try:
        found = survey.take(provider)
    except ProviderError:  # its words may name the login, so they go only to the log
        if resource.has_queue:
            with lease.writing():
                listed = resource.nodes.exclude(raw_state=NOT_LISTED)
                listed.update(state="unknown", raw_state="it could not be read")
        raise
    took = time.monotonic() - began
    with lease.writing():
        survey.record(resource, found)
    return max(usual, REST_FACTOR * (took - 1))
