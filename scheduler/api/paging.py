from typing import Any

from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.problems import refuse

MOST_ROWS = 1000


class Pages(CursorPagination):
    """Lists are `{results, next}`, oldest first."""

    ordering = "id"
    page_size = 200
    page_size_query_param = "limit"
    max_page_size = MOST_ROWS

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})


class NewestFirst(Pages):
    ordering = "-id"


def number_in(request: Request, name: str) -> int | None:
    """A whole number from the query string."""
    text = request.query_params.get(name, "")
    if text and not (text.isascii() and text.isdigit() and len(text) < 19):
        raise refuse(name, "Give a whole number.")
    return int(text) if text else None
