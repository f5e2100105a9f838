"""Submitting a task: by the package's form, or its sample in one click."""

from contextlib import suppress
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from scheduler.actions.idempotency import Create, once
from scheduler.actions.quote import quote
from scheduler.actions.submit import Submission
from scheduler.models import Package, User
from scheduler.models.packages import digest_of
from scheduler.problems import Refused
from scheduler.web.access import signed_in
from scheduler.web.packages import Listing, listings, sample_task
from scheduler.web.task_form import TaskForm


def _listing(submission: Submission, name: str) -> Listing:
    found = Package.objects.filter(name__iexact=name) if name.isprintable() else []
    for listing in listings(submission, found):
        return listing
    raise Http404


def _submit(request: HttpRequest, submission: Submission, task: Any, content: Any) -> HttpResponse:
    def prepare() -> Create:
        submission.add(task)
        return lambda: submission.store()[0].pk

    # With the content in the key, going back and changing the form makes a new task.
    key = request.POST.get("key") and digest_of([request.POST["key"], content])
    return redirect("task", once(submission.user, key, content, prepare))


@signed_in
def form(request: HttpRequest, user: User, name: str) -> HttpResponse:
    submission = Submission(user)
    listing = _listing(submission, name)
    sent = (request.POST, request.FILES) if request.method == "POST" else (None, None)
    form = TaskForm(listing.spec, submission, *sent)
    if form.is_valid():
        try:
            return _submit(request, submission, form.task(), form.content())
        except Refused as refused:
            form.mark(refused.problems)
    options = []
    with suppress(Refused):  # a parameter without a default
        options = quote(user, {"package": listing.spec.name})["options"]
    return render(request, "web/submit.html", {"form": form, "package": listing, "quote": options})


@require_POST
@signed_in
def sample(request: HttpRequest, user: User, name: str) -> HttpResponse:
    submission = Submission(user)
    task = sample_task(_listing(submission, name).spec)
    try:
        return _submit(request, submission, task, task)
    except Refused as refused:
        for problem in refused.problems:
            messages.error(request, problem.message)
        return redirect("submit", name)
