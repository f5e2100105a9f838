"""What users import and type: the REST client and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jobferry.client import Client
    from jobferry.errors import ClientError, TimedOut, Unreachable
    from jobferry.work import Row, Step, Task, Work, Workflow

__all__ = [
    "Client",
    "ClientError",
    "Row",
    "Step",
    "Task",
    "TimedOut",
    "Unreachable",
    "Work",
    "Workflow",
]

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> Any:
        """Loaded on first use, so that a command pays only for what it needs."""
        if name in __all__:
            for module in ("errors", "work", "client"):
                if found := getattr(import_module(f"jobferry.{module}"), name, None):
                    return found
        raise AttributeError(f"module 'jobferry' has no attribute {name!r}")
