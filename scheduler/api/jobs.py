"""The jobs of clusters, ours or not."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from rest_framework.decorators import api_view, permission_classes
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.actions import jobs
from scheduler.api.authentication import AdminsWrite, caller
from scheduler.api.paging import NewestFirst, choices_in, text_in
from scheduler.models import Job, JobState

_FIELDS = (
    *("id", "native_id", "name", "owner", "ours", "pilot", "state", "raw_state", "fate", "reason"),
    *("queue", "cores", "nodes", "wall_time", "submitted_at", "started_at", "ended_at"),
)
_CHANGES = {"refresh": jobs.refresh, "cancel": jobs.cancel}


class _AdminsAct(AdminsWrite):
    message = "Only admins may refresh or cancel a job. To stop a task of yours, cancel the task."


def _listed(job: Job) -> dict[str, Any]:
    return {name: getattr(job, name) for name in _FIELDS} | {"resource": jobs.place_of(job)}


def _filtered(request: Request) -> QuerySet[Job]:
    rows = jobs.visible_to(caller(request))
    if resource := text_in(request, "resource"):
        rows = rows.filter(jobs.on(resource))
    if states := choices_in(request, "state", JobState.values):
        rows = rows.filter(state__in=states)
    if ours := choices_in(request, "ours", ["true", "false"]):
        rows = rows.filter(ours__in=[each == "true" for each in ours])
    for name in ("owner", "native_id"):
        if value := text_in(request, name):
            rows = rows.filter(**{name: value})
    return rows.filter(jobs.matching(text)) if (text := text_in(request, "find")) else rows


@api_view(["GET"])
def listing(request: Request) -> Response:
    pages = NewestFirst()
    page = pages.paginate_queryset(_filtered(request), request) or []
    return pages.get_paginated_response([_listed(job) for job in page])


def _visible_job(request: Request, pk: int) -> Job:
    return get_object_or_404(jobs.visible_to(caller(request)), pk=pk)


def _shown(request: Request, pk: int) -> Response:
    job = _visible_job(request, pk)
    tasks, script = jobs.contents(job, caller(request))
    return Response(_listed(job) | {"tasks": tasks, "script": script})


@api_view(["GET"])
def detail(request: Request, pk: int) -> Response:
    return _shown(request, pk)


@api_view(["POST"])
@permission_classes([_AdminsAct])
def change(request: Request, pk: int, verb: str) -> Response:
    if verb not in _CHANGES:
        raise NotFound
    _CHANGES[verb](_visible_job(request, pk))
    return _shown(request, pk)
