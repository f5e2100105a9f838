from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from scheduler.admin.base import user_of
from scheduler.admin.records import RecordAdmin
from scheduler.models import Estimation, Sample, TimeMeasurement
from scheduler.models.measurements import PHASES

_BY_TASK = ("task__id__exact", "task__name", "task__package")


@admin.register(Estimation)
class EstimationAdmin(RecordAdmin):
    list_display = ["id", "task", "resource", "cores", "seconds", "source", "created_at"]
    search_fields = [*_BY_TASK, "resource"]


@admin.register(Sample)
class SampleAdmin(RecordAdmin):
    list_display = ["id", "package", "method", "resource", "cores", "seconds", "cut_short", "at"]
    search_fields = ["package", "method", "resource"]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """A sample holds a task's parameters, and no longer says whose they were."""
        return user_of(request).is_superuser


@admin.register(TimeMeasurement)
class TimeMeasurementAdmin(RecordAdmin):
    list_display = ["id", "task", *PHASES]
    search_fields = _BY_TASK
