import tempfile
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO, cast

from django.conf import settings
from django.http import HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from scheduler.actions.idempotency import Create
from scheduler.actions.quote import expected_of
from scheduler.actions.workflows import archive, control, summary, table
from scheduler.actions.workflows.advancing import expand_now
from scheduler.actions.workflows.submit import WorkflowSubmission
from scheduler.api import changes
from scheduler.api.authentication import caller
from scheduler.api.bytes import download, serve
from scheduler.api.creating import submitted
from scheduler.api.paging import NewestFirst, choices_in, text_in
from scheduler.models import Workflow
from scheduler.models.writing import reading

EXPAND_SECONDS = 10.0
_ACTIONS: dict[str, Callable[..., bool]] = {
    "cancel": control.cancel,
    "start": control.start,
    "retry": control.retry,
    "rerun": control.rerun,
    "priority": control.set_priority,
}


def _visible(request: Request, pk: int) -> Workflow:
    workflows = Workflow.objects.visible_to(caller(request)).select_related("owner", "project")
    return get_object_or_404(workflows, pk=pk)


def _listed(workflows: Sequence[Workflow]) -> list[dict[str, Any]]:
    found = summary.summaries(workflows)
    return [
        {
            "id": workflow.pk,
            "name": workflow.name,
            **vars(found[workflow.pk]),
            "owner": workflow.owner.username,
            "project": workflow.project.name if workflow.project else None,
            "created_at": workflow.created_at,
        }
        for workflow in workflows
    ]


def _shown(request: Request, pk: int) -> dict[str, Any]:
    with reading():
        workflow = _visible(request, pk)
        brief = request.query_params.get("steps") == "false"
        return _listed([workflow])[0] | ({} if brief else {"steps": summary.steps_of(workflow)})


class WorkflowList(APIView):
    def get(self, request: Request) -> Response:
        user = caller(request)
        workflows = Workflow.objects.visible_to(user).select_related("owner", "project")
        workflows = workflows if request.query_params.get("all") == "true" else workflows.of(user)
        states = choices_in(request, "state", summary.STATES)
        if states:  # the stored state does not tell these two apart
            alive = {"queued", "running"}
            workflows = workflows.filter(state__in=states + list(alive) * bool(alive & set(states)))
        if name := text_in(request, "name"):
            workflows = workflows.filter(name=name)
        pages = NewestFirst()
        with reading():
            page = _listed(pages.paginate_queryset(workflows, request) or [])
        return pages.get_paginated_response([w for w in page if not states or w["state"] in states])

    def post(self, request: Request) -> Response:
        def prepare() -> Create:
            submission = WorkflowSubmission(caller(request), request.data)
            foreseen = expected_of(submission)
            return lambda: {"id": submission.store().pk, **foreseen}

        response = submitted(request, "workflow", prepare, lambda pk: {"id": pk})
        pk = response.data["id"]
        if response.status_code == 201:
            expand_now(_visible(request, pk), EXPAND_SECONDS)
        return Response({**response.data, **_shown(request, pk)}, response.status_code)


@api_view(["GET"])
def detail(request: Request, pk: int) -> Response:
    return Response(_shown(request, pk))


@api_view(["POST"])
def change(request: Request, pk: int, verb: str) -> Response:
    workflow = _visible(request, pk)

    def act(asked: changes.Change) -> bool:
        return _ACTIONS[verb](control.Part(workflow, asked.step, asked.numbers), *asked.arguments)

    changes.change(request, verb, act, lambda: "here there is none")
    return Response(_shown(request, pk))


@api_view(["GET"])
def results(request: Request, pk: int, form: str = "json") -> HttpResponseBase:
    workflow = _visible(request, pk)
    name = f"{workflow}.{form}".replace("/", "_")
    if form == "json":
        return StreamingHttpResponse(table.as_json(workflow), "application/json")
    if form == "csv":
        return download(table.as_csv(workflow), name, "text/csv; charset=utf-8")
    target = cast(BinaryIO, tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR))  # noqa: SIM115
    table.as_xlsx(workflow, target)
    return serve(request, target, name)


@api_view(["GET"])
def files(request: Request, pk: int) -> HttpResponseBase:
    workflow = _visible(request, pk)
    name = f"{workflow}.zip".replace("/", "_")
    return download(archive.of_workflow(workflow), name, "application/zip")
