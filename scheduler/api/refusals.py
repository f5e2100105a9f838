"""The error format, for answers that are given outside a view's own handling."""

from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt


def error_response(status: int, code: str, detail: str) -> JsonResponse:
    errors = [{"code": code, "detail": detail, "attr": None}]
    return JsonResponse({"type": "client_error", "errors": errors}, status=status)


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    hint = "" if request.path.endswith("/") else " Most routes end with a slash."
    return error_response(404, "not_found", f"There is no such route.{hint}")
