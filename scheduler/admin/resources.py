from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import Group
from django.db.models import Count, Sum
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join

from providers.registry import kinds
from scheduler.actions.entries import ResourceEntry
from scheduler.actions.inspect import inspect_new
from scheduler.admin.catalog import CatalogAdmin
from scheduler.admin.fields import CatalogForm
from scheduler.models import Node, Resource

_GROUP_FIELDS = ("groups", "trusted_groups")


class _Names(forms.MultipleChoiceField):
    widget = forms.CheckboxSelectMultiple

    def valid_value(self, value: Any) -> bool:
        return True  # the model says which names it does not know


class ResourceForm(CatalogForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        known = set(Group.objects.values_list("name", flat=True))
        for name in self.fields.keys() & _GROUP_FIELDS:
            # A group that has gone stays ticked: dropping it could open the resource to everyone.
            names = sorted(known.union(getattr(self.instance, name)))
            words = Resource._meta.get_field(name).help_text  # type: ignore[union-attr]
            self.fields[name] = _Names(
                choices=[(each, each) for each in names],
                required=False,
                help_text=words if names else f"{words} There are no groups yet.",
            )
        if "provider" in self.fields:
            self.fields["provider"].widget = forms.Select(choices=[(k, k) for k in kinds()])
        if "settings" in self.fields and (kind := kinds().get(self.instance.provider)):
            settings = kind.settings_type.model_fields.items()
            lines = format_html_join(
                "", "<br><b>{}</b>: {}", ((k, v.description) for k, v in settings)
            )
            field = self.fields["settings"]
            field.help_text = format_html("{}{}", field.help_text, lines)


class NodeInline(admin.TabularInline[Node, Resource]):
    model = Node
    form = CatalogForm
    extra = 0
    verbose_name_plural = "Nodes (with none given, they are discovered)"


@admin.register(Resource)
class ResourceAdmin(CatalogAdmin):
    form = ResourceForm
    secret = ResourceEntry.secret
    inlines = [NodeInline]
    list_display = ["name", "provider", "enabled", "node_count", "cores", "lacks", "problem"]
    search_fields = ["name", "description"]
    readonly_fields = ["problem", "inspected_at", "has", "lacks"]
    fieldsets = [
        (None, {"fields": ["name", "description", "provider", "enabled", "problem"]}),
        (
            "Who may use it",
            {"fields": ["groups", "inspected_at", "has", "lacks", "trusted_groups"]},
        ),
        ("Where and how tasks run", {"fields": ["workdir", "host", "settings"]}),
    ]

    def get_queryset(self, request: HttpRequest) -> Any:
        sizes = {"node_count": Count("nodes"), "cores": Sum("nodes__cores")}
        return super().get_queryset(request).annotate(**sizes).order_by("id")

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        Resource.objects.filter(pk=form.instance.pk, nodes=None).update(inspected_at=None)

    def after_commit(self) -> None:
        inspect_new()

    @admin.display(description="nodes")
    def node_count(self, resource: Any) -> int:
        return int(resource.node_count)

    def cores(self, resource: Any) -> int:
        return resource.cores or 0

    @admin.display(description="protections")
    def has(self, resource: Resource) -> str:
        in_force = [p for p in resource.protections if p not in resource.missing_protections]
        return (", ".join(in_force) or "none") if resource.inspected_at else "not known yet"

    @admin.display(description="missing protections")
    def lacks(self, resource: Resource) -> str:
        missing = ", ".join(resource.missing_protections)
        words = missing and f"{missing} (so only superusers and trusted groups may use it)"
        return (words or "none") if resource.inspected_at else "not known yet"


@admin.register(Node)
class NodeAdmin(CatalogAdmin):
    list_display = ["name", "resource", "cores", "memory_mb", "gpus", "software", "rack", "enabled"]
    list_filter = ["resource", "enabled", "cloud"]
    search_fields = ["name", "software", "rack"]
