from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from scheduler.admin.base import Admin
from scheduler.admin.records import RecordAdmin
from scheduler.models import Estimation, Fit, TimeMeasurement
from scheduler.models.measurements import PHASES
from scheduler.models.passes import FIT, wake

_BY_TASK = ("task__id__exact", "task__name", "task__package")


def _rounded(seconds: float) -> str:
    return f"{seconds:,.0f}" if seconds >= 100 else f"{seconds:.3g}"


@admin.register(Estimation)
class EstimationAdmin(RecordAdmin):
    list_display = [
        *("id", "task", "package", "resource", "width", "expected", "likely", "actual", "off_by"),
        *("source", "created_at"),
    ]
    search_fields = [*_BY_TASK, "resource"]

    def package(self, row: Estimation) -> str:
        return row.task.package

    @admin.display(description="cores")
    def width(self, row: Estimation) -> int:
        return int(sum(row.cores.values()))

    @admin.display(description="expected (s)")
    def expected(self, row: Estimation) -> str:
        return _rounded(row.seconds)

    @admin.display(description="80% range (s)")
    def likely(self, row: Estimation) -> str:
        return f"{_rounded(row.low_seconds)} to {_rounded(row.high_seconds)}"

    @admin.display(description="actual (s)")
    def actual(self, row: Estimation) -> str | None:
        return None if row.actual_seconds is None else _rounded(row.actual_seconds)

    @admin.display(description="error")
    def off_by(self, row: Estimation) -> str | None:
        return None if row.error is None else f"{row.error:+z.0%}"


@admin.register(Fit)
class FitAdmin(Admin):
    """A fit that is deleted is made again."""

    list_display = ["package", "runs", "method", "problem", "took_seconds", "at"]
    fields = ["package", "runs", "method", "problem", "took_seconds", "at"]
    search_fields = ["package__name"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).select_related("package").defer("learned")

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        return not lookup.startswith("learned") and super().lookup_allowed(lookup, value, request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """A fit goes with its package."""
        with_package = request.user.has_perm("scheduler.delete_package")
        return with_package or super().has_delete_permission(request, obj)

    def delete_model(self, request: HttpRequest, obj: Fit) -> None:
        self.delete_queryset(request, Fit.objects.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Fit]) -> None:
        queryset.delete()
        wake(FIT)

    @admin.display(description="took (s)", ordering="took")
    def took_seconds(self, fit: Fit) -> str:
        return _rounded(fit.took)


@admin.register(TimeMeasurement)
class TimeMeasurementAdmin(RecordAdmin):
    list_display = ["id", "task", *PHASES]
    search_fields = _BY_TASK
