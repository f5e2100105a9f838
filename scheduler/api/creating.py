from collections.abc import Callable
from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.actions.idempotency import Create, once
from scheduler.actions.naming import Naming
from scheduler.api.authentication import caller
from scheduler.api.paging import choices_in


def created(request: Request, content: Any, prepare: Callable[[], Create]) -> Response:
    """Every create answers through here, and so honours `Idempotency-Key`."""
    return Response(only_once(request, content, prepare), status=201)


def only_once(request: Request, content: Any, prepare: Callable[[], Create]) -> Any:
    key = request.headers.get("Idempotency-Key")
    return once(caller(request), key, [request.path, content], prepare)


def submitted(
    request: Request, kind: str, prepare: Callable[[], Create], show: Callable[[int], Any]
) -> Response:
    """A create of work, which `?attach=` may turn into finding it."""
    mode = choices_in(request, "attach", ["true", "anew", "false"])
    if mode in ([], ["false"]):
        return created(request, request.data, prepare)
    naming = Naming(caller(request), kind, request.data, anew="anew" in mode)
    if earlier := naming.earlier():
        return Response(show(earlier))
    return created(request, request.data, lambda: naming.guarding(prepare(), show))
