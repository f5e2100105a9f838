from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.api.authentication import caller
from scheduler.api.paging import MOST_ROWS, number_in
from scheduler.models import Event


@api_view(["GET"])
def feed(request: Request) -> Response:
    after = number_in(request, "after") or 0
    limit = min(number_in(request, "limit") or MOST_ROWS, 10 * MOST_ROWS)
    events = Event.objects.visible_to(caller(request)).filter(id__gt=after).order_by("id")
    fields = ("id", "kind", "task", "workflow", "resource", "node", "state", "at")
    results = list(events.values(*fields)[:limit])
    return Response({"results": results, "cursor": str(results[-1]["id"] if results else after)})
