"""What resources and nodes have beyond other catalog entries."""

from typing import Any

from django.db.models import QuerySet
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.actions.causes import plain_problem
from scheduler.actions.check import request_check
from scheduler.actions.racks import our_cores, racks_of
from scheduler.api.authentication import caller
from scheduler.api.catalog import Entries
from scheduler.api.paging import text_in


class Resources(Entries):
    def shown(self, rows: list[Any]) -> list[dict[str, Any]]:
        entries = super().shown(rows)
        if caller(self.request).is_superuser:
            return entries
        return [
            entry | {"problem": plain_problem(row)}
            for row, entry in zip(rows, entries, strict=True)
        ]

    @action(detail=True)
    def racks(self, request: Request, pk: str) -> Response:
        return Response({"results": racks_of(self.get_object()), "next": None})

    @action(detail=True, methods=["POST"])
    def check(self, request: Request, pk: str) -> Response:
        request_check(self.get_object())
        return Response(self.get_object().checked, status=202)


class Nodes(Entries):
    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if resource := text_in(self.request, "resource"):
            queryset = queryset.filter(resource__name__iexact=resource)
        rack = text_in(self.request, "rack")
        return queryset.filter(rack=rack) if rack else queryset

    def shown(self, rows: list[Any]) -> list[dict[str, Any]]:
        held = our_cores()
        return [
            entry | {"our_cores": held[row.resource_id, row.name]}
            for row, entry in zip(rows, super().shown(rows), strict=True)
        ]

    def given(self) -> Any:
        """What was read can be written back."""
        data = super().given()
        return {k: data[k] for k in data if k != "our_cores"} if isinstance(data, dict) else data
