"""The django-q cluster, as one child of `jobferry serve` or `jobferry worker`."""

import logging
import multiprocessing
import os
import uuid
from typing import Any

from django_q.cluster import Sentinel

log = logging.getLogger(__name__)


class _AllOrNothing(Sentinel):  # type: ignore[misc]
    def reincarnate(self, process: Any) -> None:
        # A killed worker can take the lock of the task queue with it, and so block the others.
        log.error("A worker process died; the workers start again.")
        os._exit(1)


def run_workers() -> None:
    """Passes are safe to cut off at any point, so the cluster needs no orderly stop."""
    context = multiprocessing.get_context("fork")
    _AllOrNothing(context.Event(), context.Event(), uuid.uuid4())
