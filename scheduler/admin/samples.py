"""Measured and imported runs. Only superusers see them: they hold other people's parameters."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path

from scheduler.actions import history
from scheduler.admin.base import address, user_of
from scheduler.admin.records import RecordAdmin
from scheduler.estimation.past import MOST_BYTES
from scheduler.estimation.sacct import COMMAND
from scheduler.models import Sample
from scheduler.planning.terms import count
from scheduler.problems import Refused

_SELECTION = ("action", "select_across", "_selected_action")


class ImportForm(forms.Form):
    file = forms.FileField(help_text=f"CSV, a workbook or text, of up to {MOST_BYTES >> 20} MB.")
    package = forms.CharField(
        required=False, help_text="Of every run. Empty: the table's column, or the job's name."
    )
    resource = forms.CharField(
        required=False, help_text="Of every run. Empty: the table's column, or the partition."
    )


@admin.register(Sample)
class SampleAdmin(RecordAdmin):
    change_list_template = "admin/samples.html"
    actions = ["delete_selected"]
    list_display = ["id", "package", "method", "resource", "cores", "seconds", "cut_short", "at"]
    search_fields = ["package", "method", "resource"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return Sample.objects.order_by(*self.ordering)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return user_of(request).is_superuser

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return user_of(request).is_superuser

    def delete_model(self, request: HttpRequest, obj: Sample) -> None:
        history.forget(Sample.objects.filter(pk=obj.pk))

    @admin.action(description="Delete selected samples", permissions=["delete"])
    def delete_selected(self, request: HttpRequest, rows: QuerySet[Sample]) -> HttpResponse | None:
        """Django's own has a field for each row, and so fails on more than a thousand."""
        chosen = count(rows.count(), "sample")
        if "post" not in request.POST:
            given = [(name, v) for name in _SELECTION for v in request.POST.getlist(name)]
            return self._page(request, "delete_samples", f"Delete {chosen}?", given=given)
        history.forget(rows)
        self.message_user(request, f"Deleted {chosen}.")
        return None

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.import_page)
        return [path("import/", view, name="scheduler_sample_import"), *super().get_urls()]

    def import_page(self, request: HttpRequest) -> HttpResponse:
        if not user_of(request).is_superuser:
            raise PermissionDenied
        form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
        if form.is_valid():
            given = form.cleaned_data
            content = given["file"].read(MOST_BYTES + 1)
            try:
                imported = history.import_runs(content, given["package"], given["resource"])
            except Refused as refused:
                for problem in refused.problems:
                    form.add_error(None, str(problem))
            else:
                self.message_user(request, str(imported), messages.SUCCESS)
                for note in imported.notes:
                    self.message_user(request, note, messages.WARNING)
                return redirect(address(Sample))
        return self._page(request, "import_runs", "Import past runs", form=form, sacct=COMMAND)

    def _page(self, request: HttpRequest, template: str, title: str, **more: Any) -> HttpResponse:
        context = self.admin_site.each_context(request) | {"opts": self.opts, "title": title}
        return TemplateResponse(request, f"admin/{template}.html", context | more)
