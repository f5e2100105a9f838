import shlex
from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from scheduler.actions import control
from scheduler.admin.base import address, user_of
from scheduler.admin.records import RecordAdmin
from scheduler.models import Attempt, Event, Job, Task
from scheduler.planning.terms import count


def _action(
    change: Callable[[QuerySet[Task]], int], label: str, done: str, right: str = "view"
) -> Any:
    """As in REST, whoever sees a task may cancel, start and retry it."""

    @admin.action(description=label, permissions=[right])
    def action(page: Any, request: HttpRequest, tasks: QuerySet[Task]) -> None:
        if changed := change(Task.objects.filter(pk__in=tasks.values("pk"))):
            page.message_user(request, done.format(count(changed, "task")), messages.SUCCESS)
        else:
            page.message_user(request, "No selected task is in a state for that.", messages.WARNING)

    action.__name__ = change.__name__
    return action


@admin.register(Task)
class TaskAdmin(RecordAdmin):
    path_to_task = ""
    list_display = ["id", "name", "package", "owner", "state", "created_at"]
    list_display_links = ["id", "name"]
    list_select_related = ["owner"]
    list_filter = ["state", "priority"]
    search_fields = ["id__exact", "name", "package", "owner__username"]
    search_help_text = "By id, name, package or owner."
    actions = [
        _action(control.cancel, "Cancel", "Cancelling {}."),
        _action(control.start, "Start held tasks", "Started {}."),
        _action(control.retry, "Retry failed or cancelled tasks", "Queued {} again."),
        _action(
            control.give_up,
            "Give up on attempts whose resource will never answer",
            "Gave up on the attempts of {}.",
            right="give_up",
        ),
    ]
    fieldsets = [
        (None, {"fields": ["name", "state", "why", "requeues", "results", "records"]}),
        ("Who", {"fields": ["owner", "submitted_by", "project", "workflow", "step", "index"]}),
        ("What", {"fields": ["package", "method", "version", "params", "tags", "metadata"]}),
        (
            "What it asked for",
            {
                "fields": [
                    *("min_cores", "max_cores", "nodes", "memory_mb", "gpus", "wall_time"),
                    *("resource", "options", "priority", "retries", "sizing"),
                ]
            },
        ),
        ("When", {"fields": ["created_at", "scheduled_at", "started_at", "finished_at"]}),
    ]

    def has_give_up_permission(self, request: HttpRequest) -> bool:
        return user_of(request).is_superuser

    def view_on_site(self, task: Task) -> str:
        return reverse("task", args=[task.pk])

    @admin.display(description="reason")
    def why(self, task: Task) -> str:
        return task.why[1]

    def records(self, task: Task) -> str:
        lists = ("attempt", "event", "estimation", "time measurement")
        pages = ((reverse(f"admin:scheduler_{n.replace(' ', '')}_changelist"), n) for n in lists)
        links = ((page, task.pk, name) for page, name in pages)
        return format_html_join(" · ", '<a href="{}?task={}">{}s</a>', links)


@admin.register(Attempt)
class AttemptAdmin(RecordAdmin):
    secret = ("launch",)  # it holds an installation's environment and set-up lines
    list_display = [
        *("name", "task", "resource_name", "its_job", "cores", "phase", "outcome", "created_at")
    ]
    list_select_related = ["task", "job"]
    list_filter = ["phase", "outcome"]
    search_fields = ["name", "task__name", "task__package", "resource_name"]
    fields = [
        *("name", "task", "number", "resource_name", "version", "allocation", "first_core"),
        *("its_job", "command_lines", "script"),
        *("phase", "stop", "outcome", "reason", "record", "launch"),
        *("created_at", "sent_at", "missing_since", "started_at", "ended_at"),
    ]

    def needless(self, obj: Attempt | None) -> tuple[str, ...]:
        return () if obj and obj.job_id else ("its_job", "script")

    @admin.display(description="job")
    def its_job(self, attempt: Attempt) -> str | None:
        if (job := attempt.job) is None:
            return None
        page, kind = address(Job, "change", job.pk), "pilot, " if job.pilot else ""
        name = job.native_id or job.name
        return format_html('<a href="{}">{}</a> ({}{})', page, name, kind, job.state)

    def script(self, attempt: Attempt) -> str:
        return format_html("<pre>{}</pre>", attempt.job and attempt.job.script)

    def first_core(self, attempt: Attempt) -> str:
        return str(attempt.record.get("first_core", "-"))

    def allocation(self, attempt: Attempt) -> str:
        if attempt.job and attempt.job.unplaced:
            return f"{count(attempt.cores, 'core')}, on nodes that the cluster has yet to choose"
        return ", ".join(map(str, attempt.allocations.all()))

    @admin.display(description="commands")
    def command_lines(self, attempt: Attempt) -> str:
        return format_html("<pre>{}</pre>", "\n".join(map(shlex.join, attempt.commands)))


@admin.register(Event)
class EventAdmin(RecordAdmin):
    list_display = ["id", "kind", "task", "workflow", "resource", "node", "state", "at"]
    list_select_related = ["task", "workflow"]
    search_fields = ["task__id__exact", "task__name", "resource", "state"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return Event.objects.visible_to(user_of(request))
