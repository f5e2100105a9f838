"""The check of a resource: try all that a task needs there, and say what to mend."""

from scheduler.actions.check.findings import Finding, request_check, store
from scheduler.actions.check.steps import WAIT_SECONDS, run_check

__all__ = ["WAIT_SECONDS", "Finding", "request_check", "run_check", "store"]
