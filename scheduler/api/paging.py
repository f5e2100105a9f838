from collections.abc import Sequence
from typing import Any

from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.problems import check_storable, refuse, unknown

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


def text_in(request: Request, name: str) -> str:
    text = request.query_params.get(name, "").strip()
    check_storable(text, name)
    return text


def choices_in(request: Request, name: str, known: Sequence[str]) -> list[str]:
    """Some of the known words, with commas between them."""
    chosen = [word for word in text_in(request, name).lower().split(",") if word]
    for word in set(chosen) - set(known):
        raise refuse(name, unknown(name, word, known))
    return chosen


def number_in(request: Request, name: str) -> int | None:
    """A whole number from the query string."""
    text = request.query_params.get(name, "")
    if text and not (text.isascii() and text.isdigit() and len(text) < 19):
        raise refuse(name, "Give a whole number.")
    return int(text) if text else None
