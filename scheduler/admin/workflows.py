from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from scheduler.actions.workflows import control, summary
from scheduler.admin.base import address
from scheduler.admin.records import RecordAdmin
from scheduler.models import Task, Workflow
from scheduler.planning.terms import count

MOST_STEPS = 200


def _action(change: Callable[[control.Part], bool], label: str) -> Any:
    @admin.action(description=label, permissions=["view"])
    def action(page: Any, request: HttpRequest, workflows: QuerySet[Workflow]) -> None:
        changed = sum(change(control.Part(workflow)) for workflow in list(workflows))
        page.message_user(request, f"{label}: this changed {count(changed, 'workflow')}.")

    action.__name__ = change.__name__
    return action


@admin.register(Workflow)
class WorkflowAdmin(RecordAdmin):
    path_to_task = ""
    list_display = ["id", "name", "owner", "state", "created_at"]
    list_display_links = ["id", "name"]
    list_select_related = ["owner"]
    search_fields = ["id__exact", "name", "owner__username"]
    search_help_text = "By id, name or owner."
    actions = [_action(control.cancel, "Cancel"), _action(control.retry, "Retry")]
    fields = ["name", "standing", "its_steps", "records", "owner", "project", "created_at"]

    @admin.display(description="state")
    def standing(self, workflow: Workflow) -> str:
        found = summary.summaries([workflow])[workflow.pk]
        return f"{found.state.capitalize()}. {found.reason}"

    @admin.display(description="steps")
    def its_steps(self, workflow: Workflow) -> str:
        rows = (
            (
                step["name"],
                ", ".join(f"{n:,} {s}" for s, n in step["counts"].items()),
                step["reason"],
            )
            for step in summary.steps_of(workflow)[:MOST_STEPS]
        )
        cells = format_html_join("", "<tr><th>{}</th><td>{}</td><td>{}</td></tr>", rows)
        return format_html("<table>{}</table>", cells)

    def records(self, workflow: Workflow) -> str:
        links = [(f"{address(Task)}?workflow={workflow.pk}", "tasks")]
        links += [(reverse("api:results", args=[workflow.pk, "xlsx"]), "results")]
        links += [(reverse("api:workflow_zip", args=[workflow.pk]), "files")]
        return format_html_join(" · ", '<a href="{}">{}</a>', links)
