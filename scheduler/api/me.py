from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.api.authentication import caller


@api_view(["GET"])
def detail(request: Request) -> Response:
    return Response({"username": caller(request).username})
