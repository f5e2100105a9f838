"""My tasks, newest first. A page starts below an id, so no rows are counted or skipped over."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from scheduler.models import State, Task, User
from scheduler.web.access import signed_in
from scheduler.web.figures import results_of

PAGE_ROWS = 50


class _Filter(forms.Form):
    state = forms.ChoiceField(choices=State.choices)
    before = forms.IntegerField()


@signed_in
def index(request: HttpRequest, user: User) -> HttpResponse:
    form = _Filter(request.GET)
    form.full_clean()  # what is missing or wrong filters nothing
    asked = form.cleaned_data
    tasks = Task.objects.of(user).select_related("lane").defer("params", "metadata")
    if "state" in asked:
        tasks = tasks.filter(state=asked["state"])
    if "before" in asked:
        tasks = tasks.filter(pk__lt=asked["before"])
    found = list(tasks.order_by("-id")[: PAGE_ROWS + 1])
    page = found[:PAGE_ROWS]
    context = {
        **asked,
        "rows": [(task, results_of(task)[:1]) for task in page],
        "older": page[-1].pk if found[PAGE_ROWS:] else None,
        "states": State.choices,
        "active": any(not task.ended for task in page),
    }
    return render(request, "web/tasks.html", context)
