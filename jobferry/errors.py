from collections.abc import Mapping, Sequence
from typing import Any


class ClientError(Exception):
    """A refusal. If it is the server's, it has an HTTP `status`, and `errors` with their codes."""

    def __init__(
        self, message: str, status: int = 0, errors: Sequence[Mapping[str, Any]] = ()
    ) -> None:
        super().__init__(message)
        self.status, self.errors = status, list(errors)


class Unreachable(ClientError):
    """The server did not answer. Work that it has accepted goes on."""


class TimedOut(ClientError, TimeoutError):
    """The time given to `wait` is over. The work goes on."""
