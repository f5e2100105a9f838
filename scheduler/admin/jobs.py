from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html, format_html_join
from django.utils.timezone import localtime

from providers.interface import ProviderError
from scheduler.actions import jobs
from scheduler.admin.base import address, few, user_of
from scheduler.admin.records import RecordAdmin
from scheduler.models import Attempt, Job
from scheduler.planning.terms import count
from scheduler.problems import Conflict


@admin.register(Job)
class JobAdmin(RecordAdmin):
    secret = ("script", "request", "size")
    pages = ("refresh", "cancel")
    change_form_template = "admin/job.html"
    list_display = ["known_as", "place", "name", "whose", "how", "cores", "on_nodes", "times"]
    list_filter = ["resource", "state", "ours"]
    search_fields = ["native_id"]
    search_help_text = "By the cluster's id, RESOURCE/ID, an address, or a whole name or owner."
    fields = [
        *("native_id", "place", "name", "owner", "ours", "is_pilot", "how", "raw_state", "reason"),
        *("queue", "cores", "all_nodes", "wall_time", "submitted_at", "started_at", "ended_at"),
        *("its_tasks", "its_script"),
    ]

    def get_queryset(self, request: HttpRequest) -> Any:
        return jobs.visible_to(user_of(request))

    def get_object(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if job := super().get_object(request, *args, **kwargs):
            job.shown_tasks, job.shown_script = jobs.contents(job, user_of(request))
        return job

    def needless(self, obj: Job | None) -> tuple[str, ...]:
        return () if obj and obj.ours else ("is_pilot", "its_tasks", "its_script")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        if not (text := search_term.strip()):
            return queryset, False
        found = queryset.filter(jobs.matching(text))
        # An id must not also find the jobs that are named like it.
        if text.isprintable() and not found.exists():
            found = queryset.filter(Q(name=text) | Q(owner=text))
        return found, False

    def refresh_page(self, request: HttpRequest, job: Job) -> HttpResponse:
        later = " The state of a job of ours follows in a moment." if job.ours else ""
        return self._ask(request, job, jobs.refresh, f"The cluster has answered.{later}")

    def cancel_page(self, request: HttpRequest, job: Job) -> HttpResponse:
        if request.method != "POST" and user_of(request).is_superuser:
            return self.show(request, job, "cancel_job", "Cancel")
        return self._ask(request, job, jobs.cancel, "The cluster is ending the job.")

    def _ask(
        self, request: HttpRequest, job: Job, change: Callable[[Job], None], done: str
    ) -> HttpResponse:
        if not user_of(request).is_superuser:
            raise PermissionDenied
        try:
            if request.method == "POST":
                change(job)
                self.message_user(request, done, messages.SUCCESS)
        except Conflict as conflict:
            self.message_user(request, str(conflict), messages.ERROR)
        except ProviderError as error:
            words = f"The cluster cannot be asked now: {error}."
            self.message_user(request, words, messages.ERROR)
        return redirect(address(Job, "change", job.pk))

    @admin.display(description="id there")
    def known_as(self, job: Job) -> str:
        return job.native_id or "none yet"

    @admin.display(description="resource")
    def place(self, job: Job) -> str:
        return jobs.place_of(job)

    @admin.display(description="owner")
    def whose(self, job: Job) -> str:
        return f"{job.owner} (ours)" if job.ours else job.owner

    def times(self, job: Job) -> str:
        moments = {"submitted": job.submitted_at, "started": job.started_at, "ended": job.ended_at}
        known = ((f"{localtime(at):%Y-%m-%d %H:%M}", what) for what, at in moments.items() if at)
        return format_html_join(
            "", '<div><span class="nowrap">{}</span> <span class="quiet">{}</span></div>', known
        )

    @admin.display(description="state")
    def how(self, job: Job) -> str:
        return f"{job.state} ({job.fate.replace('_', ' ')})" if job.fate else job.state

    @admin.display(description="pilot", boolean=True)
    def is_pilot(self, job: Job) -> bool:
        return job.pilot

    @admin.display(description="nodes")
    def on_nodes(self, job: Job) -> str:
        return few(job.nodes)

    @admin.display(description="nodes")
    def all_nodes(self, job: Job) -> str:
        return ", ".join(job.nodes)

    @admin.display(description="tasks")
    def its_tasks(self, job: Any) -> str:
        words = count(len(job.shown_tasks), "task")
        return format_html('<a href="{}?job={}">{}</a>', address(Attempt), job.pk, words)

    @admin.display(description="script")
    def its_script(self, job: Any) -> str:
        return format_html("<pre>{}</pre>", job.shown_script or "-")
