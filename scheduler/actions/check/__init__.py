"""The check of a resource: try all that a task needs there, and say what to mend."""

from scheduler.actions.check.findings import request_check

__all__ = ["request_check"]
