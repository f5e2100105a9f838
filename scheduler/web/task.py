"""One task, and its buttons."""

import shlex
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from scheduler.actions import control
from scheduler.catalog.templates import as_text
from scheduler.models import Attempt, File, State, Task, User
from scheduler.models.measurements import PHASES, times_of
from scheduler.models.steps import MANUAL
from scheduler.storage import outputs
from scheduler.web import cluster_options
from scheduler.web.access import signed_in
from scheduler.web.figures import duration, estimate_in_words, results_of
from scheduler.web.logs import written

PAGE_FILES = 100
MOST_ATTEMPTS = 20
_ACTIONS = {"cancel": control.cancel, "start": control.start, "retry": control.retry}


@signed_in
def detail(request: HttpRequest, user: User, pk: int) -> HttpResponse:
    tasks = Task.objects.visible_to(user).select_related("lane", "owner", "project")
    # The task is read first: once it shows as ended, the logs read after it are whole.
    task = get_object_or_404(tasks, pk=pk)
    latest = outputs.latest_attempt(task)
    output = written(latest)
    attempts = task.attempts.prefetch_related("allocations", "job").order_by("-id")[:MOST_ATTEMPTS]
    times = times_of(task, task.time_measurements.all(), timezone.now())
    context = {
        "task": task,
        "active": not task.ended,
        "verbs": _verbs(task),
        "results": results_of(task),
        "params": [(name, as_text(value)) for name, value in task.params.items()],
        "options": cluster_options.in_words(task.options),
        "latest": latest,
        "logs": [(name, f"api:{name}", tail) for name, tail in output.tails.items()],
        "files": Paginator(output.files, PAGE_FILES).get_page(request.GET.get("files")),
        "readable": output.readable,
        "attempts": [_attempt(attempt) for attempt in attempts],
        "times": [(phase, duration(times[phase])) for phase in PHASES if times[phase]],
        "wall_time": task.wall_time and duration(task.wall_time),
        "expected": latest and latest.estimate and estimate_in_words(latest.estimate),
        "deadline": task.deadline is not None
        and task.created_at + timedelta(seconds=task.deadline),
        **_inputs(task, user),
    }
    return render(request, "web/task.html", context)


def _verbs(task: Task) -> list[str]:
    if task.ended:
        return [] if task.state == State.COMPLETED else ["retry"]
    return ["start", "cancel"] if task.reason_code == MANUAL else ["cancel"]


def _attempt(attempt: Attempt) -> tuple[Attempt, list[str], str]:
    cpu = attempt.record.get("cpu_seconds")
    return attempt, [shlex.join(argv) for argv in attempt.commands], duration(cpu) if cpu else ""


def _inputs(task: Task, user: User) -> dict[str, Any]:
    inputs = list(task.inputs.all()[:PAGE_FILES])
    readable = File.objects.visible_to(user).filter(pk__in=[e.file_id for e in inputs if e.file_id])
    sizes = dict(readable.values_list("pk", "size"))
    return {
        "inputs": [(each, sizes.get(each.file_id or 0)) for each in inputs],
        "more_inputs": task.inputs.count() - len(inputs),
    }


@require_POST
@signed_in
def change(request: HttpRequest, user: User, pk: int, verb: str) -> HttpResponse:
    if verb not in _ACTIONS:
        raise Http404
    task = get_object_or_404(Task.objects.visible_to(user), pk=pk)
    if not _ACTIONS[verb](Task.objects.filter(pk=pk)):
        task.refresh_from_db()
        messages.warning(request, f"There is nothing to {verb}: the task is {task.state}.")
    return redirect("task", pk)
