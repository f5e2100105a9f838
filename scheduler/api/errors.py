"""One error format: `{type, errors: [{attr, code, detail}]}`."""

import errno

from django.core.exceptions import SuspiciousOperation
from django.db import OperationalError
from drf_standardized_errors.handler import ExceptionHandler
from rest_framework import exceptions
from rest_framework.response import Response

from providers.interface import ProviderError
from scheduler.problems import Conflict, Refused


class _Conflict(exceptions.APIException):
    status_code, default_code = 409, "conflict"


class _Unavailable(exceptions.APIException):
    status_code, default_code = 503, "unavailable"


class Handler(ExceptionHandler):
    def convert_known_exceptions(self, exc: Exception) -> Exception:
        if isinstance(exc, Refused):
            details: dict[str, list[exceptions.ErrorDetail]] = {}
            for each in exc.problems:
                detail = exceptions.ErrorDetail(each.message, each.code)
                details.setdefault(each.field or "non_field_errors", []).append(detail)
            return exceptions.ValidationError(details)
        if isinstance(exc, Conflict):
            return _Conflict(str(exc))
        if isinstance(exc, ProviderError):
            request = self.context["request"]
            # The cause may name the resource's login and folders.
            why = f": {exc}" if request and request.user.is_superuser else ""
            words = f"The resource cannot be asked now{why}. Try again later."
            return _Unavailable(words, "resource_unavailable")
        if isinstance(exc, SuspiciousOperation):
            return exceptions.ParseError(str(exc))
        if isinstance(exc, OperationalError):
            return _Unavailable("The database does not answer. Try again.")
        if isinstance(exc, OSError) and exc.errno in (errno.ENOSPC, errno.EDQUOT):
            return _Unavailable("The server's disk is full. Nothing was stored.")
        return super().convert_known_exceptions(exc)

    def report_exception(self, exc: exceptions.APIException, response: Response) -> None:
        if not isinstance(self.exc, ProviderError):  # no fault of the server's
            super().report_exception(exc, response)
