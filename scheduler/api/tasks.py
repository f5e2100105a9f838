from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from rest_framework.decorators import api_view
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from scheduler.actions import control
from scheduler.actions.idempotency import Create
from scheduler.actions.quote import quote
from scheduler.actions.submit import Submission
from scheduler.api import shapes
from scheduler.api.authentication import caller
from scheduler.api.creating import created
from scheduler.api.paging import NewestFirst, choices_in, number_in
from scheduler.models import State, Task
from scheduler.models.writing import reading
from scheduler.problems import Conflict

_CHANGES: dict[str, tuple[Callable[[QuerySet[Task]], list[Task]], str]] = {
    "cancel": (control.cancel, "Only a task that has not ended can be cancelled"),
    "start": (control.start, "Only a task that is held can be started"),
    "retry": (control.retry, "Only a failed or cancelled task can be retried"),
}


def visible_task(request: Request, pk: int) -> Task:
    tasks = shapes.with_details(Task.objects.visible_to(caller(request)))
    return get_object_or_404(tasks, pk=pk)


class TaskList(APIView):
    def get(self, request: Request) -> Response:
        user, query = caller(request), request.query_params
        tasks = Task.objects.visible_to(user)
        tasks = tasks if query.get("all") == "true" else tasks.of(user)
        if states := choices_in(request, "state", State.values):
            tasks = tasks.filter(state__in=states)
        if (workflow := number_in(request, "workflow")) is not None:
            tasks = tasks.filter(workflow=workflow)
        pages = NewestFirst()
        with reading():
            page = pages.paginate_queryset(shapes.with_details(tasks), request)
            return pages.get_paginated_response(shapes.stored_tasks(page or []))

    def post(self, request: Request) -> Response:
        data: Any = request.data
        many = isinstance(data, list)

        def prepare() -> Create:
            submission = Submission(caller(request))
            (submission.add_all if many else submission.add)(data)

            def create() -> Any:
                submission.store()
                answers = shapes.new_tasks(submission.drafts)
                return answers if many else answers[0]

            return create

        return created(request, data, prepare)


def _shown(request: Request, pk: int) -> Response:
    with reading():
        return Response(shapes.stored_tasks([visible_task(request, pk)])[0])


@api_view(["GET"])
def detail(request: Request, pk: int) -> Response:
    return _shown(request, pk)


@api_view(["POST"])
def change(request: Request, pk: int, verb: str) -> Response:
    if verb not in _CHANGES:
        raise NotFound
    action, rule = _CHANGES[verb]
    if not action(Task.objects.filter(pk=visible_task(request, pk).pk)):
        raise Conflict(f"{rule}; this one is {visible_task(request, pk).state}.")
    return _shown(request, pk)


@api_view(["POST"])
def quotes(request: Request) -> Response:
    return Response(quote(caller(request), request.data))
