"""The admin's first page, which tells of the resources and nodes that need a person."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.template.response import TemplateResponse

from scheduler.models import Downtime, Resource


def index(request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
    troubled = [r for r in Resource.objects.exclude(problem="", put_off="") if not r.is_retired]
    allowed = admin.site.get_model_admin(Resource).has_view_permission(request)
    aside = (
        Downtime.objects.ahead()
        .filter(set_aside=True, resource__enabled=True)
        .select_related("resource")
    )
    context = {"troubled": troubled, "aside": aside} if allowed else {}
    return admin.AdminSite.index(admin.site, request, context | (extra_context or {}))
