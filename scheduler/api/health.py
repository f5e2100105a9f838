from django.db import Error
from django.http import HttpRequest, JsonResponse

from scheduler.models import Pass


def healthz(request: HttpRequest) -> JsonResponse:
    try:
        Pass.objects.exists()
    except Error:
        return JsonResponse({"status": "the database does not answer"}, status=503)
    return JsonResponse({"status": "ok"})
