"""The admin's first page, which tells of the resources that need a person."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.template.response import TemplateResponse

from scheduler.models import Resource


def index(request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
    troubled = Resource.objects.exclude(problem="", put_off="")
    allowed = admin.site.get_model_admin(Resource).has_view_permission(request)
    context = {"troubled": troubled if allowed else [], **(extra_context or {})}
    return admin.AdminSite.index(admin.site, request, context)
