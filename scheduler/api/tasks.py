from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from scheduler.actions import control
from scheduler.actions.idempotency import Create
from scheduler.actions.quote import expected, quote
from scheduler.actions.submit import Submission
from scheduler.actions.why import why
from scheduler.actions.workflows.control import Part
from scheduler.api import changes, shapes
from scheduler.api.authentication import caller
from scheduler.api.creating import submitted
from scheduler.api.paging import NewestFirst, choices_in, number_in, text_in
from scheduler.models import State, Task, Workflow
from scheduler.models.writing import reading
from scheduler.problems import refuse

_ACTIONS: dict[str, Callable[..., int]] = {
    "cancel": control.cancel,
    "start": control.start,
    "retry": control.retry,
    "rerun": control.rerun,
    "priority": control.set_priority,
}


def visible_task(request: Request, pk: int) -> Task:
    tasks = shapes.with_details(Task.objects.visible_to(caller(request)))
    return get_object_or_404(tasks, pk=pk)


class TaskList(APIView):
    def get(self, request: Request) -> Response:
        user, query = caller(request), request.query_params
        visible, single = Task.objects.visible_to(user), query.get("workflow") == "none"
        everyones = query.get("all") == "true" or query.get("workflow", "").isdigit()
        tasks: QuerySet[Task] = visible if everyones else Task.objects.of(user, not single)
        if states := choices_in(request, "state", State.values):
            tasks = tasks.filter(state__in=states)
        if name := text_in(request, "name"):
            tasks = tasks.filter(name=name)
        if single:
            tasks = tasks.filter(workflow=None)
        elif (workflow := number_in(request, "workflow")) is not None:
            tasks = _of_workflow(request, tasks, workflow)
        elif query.get("step") or query.get("numbers"):
            raise refuse("workflow", "`step` and `numbers` go with a workflow.", "required")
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
            foreseen = expected(submission)

            def create() -> Any:
                submission.store()
                answers = shapes.new_tasks(submission.drafts)
                for answer, own in zip(answers, foreseen, strict=True):
                    answer |= own or {}
                return answers if many else answers[0]

            return create

        return submitted(request, "task", prepare, lambda pk: _shown(request, pk))


def _of_workflow(request: Request, own: QuerySet[Task], pk: int) -> QuerySet[Task]:
    workflow = Workflow.objects.visible_to(caller(request)).filter(pk=pk).first()
    step, numbers = text_in(request, "step"), text_in(request, "numbers")
    if workflow is None or not (step or numbers):
        return own.filter(workflow=pk)
    sets = list(Part(workflow, step, numbers).sets())
    if len(sets) > 1:
        raise refuse("numbers", "Ask for at most 10,000 numbers at a time.", "too_many")
    return own & sets[0]


def _shown(request: Request, pk: int) -> dict[str, Any]:
    with reading():
        return shapes.stored_tasks([visible_task(request, pk)])[0]


@api_view(["GET"])
def detail(request: Request, pk: int) -> Response:
    return Response(_shown(request, pk))


@api_view(["GET"])
def explanation(request: Request, pk: int) -> Response:
    return Response(why(visible_task(request, pk)))


@api_view(["POST"])
def change(request: Request, pk: int, verb: str) -> Response:
    task = Task.objects.filter(pk=visible_task(request, pk).pk)

    def act(asked: changes.Change) -> int:
        if asked.step or asked.numbers:
            raise refuse("step" if asked.step else "numbers", "This goes with a workflow.")
        return _ACTIONS[verb](task, *asked.arguments)

    changes.change(request, verb, act, lambda: f"this one is {task.get().state}")
    return Response(_shown(request, pk))


@api_view(["POST"])
def quotes(request: Request) -> Response:
    return Response(quote(caller(request), request.data))
