from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from scheduler.admin.base import user_of
from scheduler.admin.catalog import CatalogAdmin
from scheduler.admin.records import RecordAdmin
from scheduler.models import FairShare, Usage


@admin.register(FairShare)
class FairShareAdmin(CatalogAdmin):
    list_display = ["whose", "weight", "max_cores"]
    list_editable = ["weight", "max_cores"]
    list_select_related = ["user", "group"]
    search_fields = ["user__username", "group__name"]
    fieldsets = [
        (
            None,
            {
                "description": "Choose a user or a group. With neither, it holds for each user "
                "who has none.",
                "fields": ["user", "group", "weight", "max_cores"],
            },
        )
    ]

    def whose(self, share: FairShare) -> str:
        return f"group {share.group}" if share.group else str(share.user or "(default)")


@admin.register(Usage)
class UsageAdmin(RecordAdmin):
    list_display = ["user", "project", "core_hours", "at"]
    fields = ["user", "project", "core_hours", "at"]
    list_select_related = ["user", "project"]
    search_fields = ["user__username", "project__name"]
    ordering = ["-core_seconds"]

    def get_queryset(self, request: HttpRequest) -> Any:
        user, rows = user_of(request), Usage.objects.order_by(*self.ordering)
        return rows if user.is_superuser else rows.filter(user=user)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Without it, the admin could not delete a group that has been a project."""
        return user_of(request).is_superuser

    @admin.display(description="core-hours, faded")
    def core_hours(self, usage: Usage) -> str:
        return f"{usage.core_seconds / 3600:,.2f}"
