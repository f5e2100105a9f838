"""The admin of rows that only the cycle writes, and of which there may be millions."""

from functools import cached_property
from typing import Any

from django.contrib import admin
from django.core.paginator import Paginator
from django.http import HttpRequest

from scheduler.admin.base import Admin, user_of
from scheduler.models.tasks import visibility

MOST_COUNTED = 10_000


class CappedPaginator(Paginator[Any]):
    object_list: Any

    @cached_property
    def count(self) -> int:
        return int(self.object_list.values("pk")[:MOST_COUNTED].count())

    @property
    def capped(self) -> bool:
        return self.count == MOST_COUNTED


class RecordAdmin(Admin):
    path_to_task = "task__"
    paginator = CappedPaginator
    change_list_template = "admin/records.html"
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    ordering = ["-id"]
    sortable_by = ()

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).filter(visibility(user_of(request), self.path_to_task))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
