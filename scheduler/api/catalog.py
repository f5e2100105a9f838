"""The catalog: users read it without its secrets, and admins write it."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from scheduler.actions.entries import Entry
from scheduler.actions.inspect import inspect_new
from scheduler.api.authentication import AdminsWrite, caller
from scheduler.api.creating import created
from scheduler.models.writing import writing
from scheduler.problems import check_storable


class Entries(GenericViewSet[Any]):
    """A row is found by its id or, where its key is a name, by that."""

    kind: type[Entry]
    related: tuple[str, ...] = ()
    permission_classes = [AdminsWrite]
    lookup_value_regex = "[A-Za-z0-9][^/\\x00]*"

    def get_queryset(self) -> QuerySet[Any]:
        return self.kind.visible_to(caller(self.request)).prefetch_related(*self.related)

    def get_object(self) -> Any:
        key, rows = self.kwargs["pk"], self.get_queryset()
        if key.isascii() and key.isdigit():
            return get_object_or_404(rows, pk=int(key[:20]))
        named = rows.filter(name__iexact=key) if self.kind.key == ("name",) else rows.none()
        return get_object_or_404(named)

    def shown(self, rows: list[Any]) -> list[dict[str, Any]]:
        hidden = () if caller(self.request).is_superuser else self.kind.secret
        entries = self.kind(rows, many=True).data
        return [{k: v for k, v in entry.items() if k not in hidden} for entry in entries]

    def given(self) -> Any:
        return self.request.data

    def list(self, request: Request) -> Response:
        page = self.paginate_queryset(self.filter_queryset(self.get_queryset()))
        return self.get_paginated_response(self.shown([*(page or [])]))

    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(self.shown([self.get_object()])[0])

    def create(self, request: Request) -> Response:
        return created(request, request.data, lambda: self._write)

    def update(self, request: Request, pk: str) -> Response:
        return Response(self._write(existing=True))

    def partial_update(self, request: Request, pk: str) -> Response:
        return Response(self._write(existing=True, partial=True))

    def destroy(self, request: Request, pk: str) -> Response:
        with writing():
            self.get_object().delete()
        return Response(status=204)

    def _write(self, existing: bool = False, partial: bool = False) -> dict[str, Any]:
        check_storable(self.request.data)
        with writing():
            row = self.get_object() if existing else None
            row = self.kind.write(self.kind.values(self.given(), partial), row, partial)
        inspect_new()
        return self.shown([self.get_queryset().get(pk=row.pk)])[0]
