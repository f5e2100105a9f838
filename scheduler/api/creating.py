from collections.abc import Callable
from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.actions.idempotency import Create, once
from scheduler.api.authentication import caller


def created(request: Request, content: Any, prepare: Callable[[], Create]) -> Response:
    """Every create answers through here, and so honours `Idempotency-Key`."""
    key = request.headers.get("Idempotency-Key")
    return Response(once(caller(request), key, [request.path, content], prepare), status=201)
