"""One pass serves all workflows, so what goes wrong in one must end in that one."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import InterfaceError, OperationalError

from scheduler.models import Step
from scheduler.problems import Refused, refuse

log = logging.getLogger(__name__)


@contextmanager
def as_refusals(step: Step) -> Iterator[None]:
    """Any error becomes a refusal, unless the database is away: then the pass is run again."""
    try:
        yield
    except (Refused, OperationalError, InterfaceError):
        raise
    except Exception as error:
        cause = error.strerror if isinstance(error, OSError) else None
        log.warning(
            "The step %r of workflow %s failed: %s",
            *(step.name, step.workflow_id, error),
            exc_info=not cause,
        )
        words = f"The server had a fault: {cause or 'see its log'}. Tell an admin, then retry."
        raise refuse("", words) from None
