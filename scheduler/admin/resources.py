from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Count, QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.dateparse import parse_datetime
from django.utils.html import format_html, format_html_join

from providers.interface import ProviderError
from scheduler.actions.check import request_check
from scheduler.actions.entries import ResourceEntry
from scheduler.actions.inspect import inspect_new
from scheduler.actions.racks import racks_of
from scheduler.admin.base import address, user_of
from scheduler.admin.catalog import CatalogAdmin
from scheduler.admin.fields import CatalogForm
from scheduler.admin.resource_form import ResourceForm, WholeResourceForm
from scheduler.admin.ssh import SSH_FIELDS
from scheduler.models import Downtime, Job, Node, Resource

MOST_INLINE_NODES = 50  # each has a dozen fields, and Django takes 1,000 in a form
_OF_THE_LOGIN = ("public_key", "fingerprint")


class NodeInline(admin.TabularInline[Node, Resource]):
    model = Node
    form = CatalogForm
    extra = 0
    verbose_name_plural = "Nodes (with none given, they are discovered)"


@admin.register(Resource)
class ResourceAdmin(CatalogAdmin):
    secret = (*ResourceEntry.secret, *SSH_FIELDS, *_OF_THE_LOGIN)
    pages = ("racks", "check")
    actions = ["check_resources"]
    change_form_template = "admin/resource.html"
    list_display = ["name", "provider", "enabled", "node_count", "cores", "lacks", "problem"]
    search_fields = ["name", "description"]
    readonly_fields = [
        *("problem", "inspected_at", "has", "lacks", "lists", "its_queues", *_OF_THE_LOGIN)
    ]
    fieldsets = [
        (
            None,
            {
                "fields": [
                    *("name", "description", "provider", "enabled", "price"),
                    *("problem", "lists", "its_queues"),
                ]
            },
        ),
        ("SSH", {"fields": [*SSH_FIELDS, *_OF_THE_LOGIN]}),
        ("Where and how tasks run", {"fields": ["workdir", "settings", "host"]}),
        (
            "Who may use it",
            {"fields": ["groups", "inspected_at", "has", "lacks", "trusted_groups"]},
        ),
    ]

    def get_queryset(self, request: HttpRequest) -> Any:
        sizes = {"node_count": Count("nodes"), "cores": Sum("nodes__cores")}
        return super().get_queryset(request).annotate(**sizes).order_by("id")

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        kwargs["form"] = WholeResourceForm if user_of(request).is_superuser else ResourceForm
        return super().get_form(request, *args, **kwargs)

    def needless(self, obj: Resource | None) -> tuple[str, ...]:
        if obj is None:
            return ("problem", "lists", "its_queues", "fingerprint")
        return (*(() if obj.ssh else _OF_THE_LOGIN), *(() if obj.queues else ["its_queues"]))

    def get_inlines(self, request: HttpRequest, obj: Resource | None) -> Any:
        if obj is None:
            return [NodeInline]
        discovered = obj.has_queue and obj.nodes.filter(discovered=True).exists()
        return [] if discovered or obj.nodes.count() > MOST_INLINE_NODES else [NodeInline]

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        Resource.objects.filter(pk=form.instance.pk, nodes=None).update(inspected_at=None)

    def response_post_save_add(self, request: HttpRequest, obj: Resource) -> Any:
        if obj.ssh:  # its page has the line for authorized_keys
            return redirect(address(Resource, "change", obj.pk))
        return super().response_post_save_add(request, obj)

    def after_commit(self) -> None:
        inspect_new()

    def racks_page(self, request: HttpRequest, resource: Resource) -> HttpResponse:
        return self.show(request, resource, "racks", "Nodes by rack", racks=racks_of(resource))

    def has_check_permission(self, request: HttpRequest) -> bool:
        return user_of(request).is_superuser

    def check_page(self, request: HttpRequest, resource: Resource) -> HttpResponse:
        if not self.has_check_permission(request):
            raise PermissionDenied
        if request.method == "POST":
            request_check(resource)
            return redirect(request.path)
        checked = resource.checked
        return self.show(
            request,
            resource,
            "check",
            "Check",
            checked=checked,
            at=parse_datetime(checked.get("at") or ""),
            active=checked.get("state") in ("waiting", "running"),
            faults=sum(each["ok"] is False for each in checked.get("findings", ())),
        )

    @admin.action(description="Check these resources", permissions=["check"])
    def check_resources(self, request: HttpRequest, resources: QuerySet[Resource]) -> Any:
        pages = [(address(Resource, "check", each.pk), each) for each in resources]
        for _, resource in pages:
            request_check(resource)
        if len(pages) == 1:
            return redirect(pages[0][0])
        links = format_html_join(", ", '<a href="{}">{}</a>', pages)
        return self.message_user(request, format_html("Checking {}.", links))

    @admin.display(description="nodes")
    def node_count(self, resource: Any) -> int:
        return int(resource.node_count)

    def cores(self, resource: Any) -> int:
        return resource.cores or 0

    @admin.display(description="see its")
    def lists(self, resource: Resource) -> str:
        own = f"?resource__id__exact={resource.pk}"
        links = [(address(Resource, "racks", resource.pk), "nodes by rack")]
        links += [(address(Job) + own, "jobs")] if resource.has_queue else []
        links += [(address(Downtime) + own, "downtimes")]
        return format_html_join(" · ", '<a href="{}">{}</a>', links)

    @admin.display(description="queues")
    def its_queues(self, resource: Resource) -> str:
        def described(name: str, seconds: float | None) -> str:
            notes = ["the default"] if name == resource.default_queue else []
            notes += [f"up to {seconds / 3600:.4g} h"] if seconds else []
            return f"{name} ({', '.join(notes)})" if notes else name

        return ", ".join(described(*queue) for queue in resource.queues.items())

    def public_key(self, resource: Resource) -> str:
        if not (resource.pk and (connection := resource.connection)):
            return "Save the resource, and the line for authorized_keys shows here."
        try:
            key = connection.public_key()
        except ProviderError as error:
            return f"Not known: {error}."
        if not key:
            return "Not known: the key has a passphrase, and no .pub file beside it."
        return format_html("<pre>{}</pre>Add this line to ~/.ssh/authorized_keys there.", key)

    @admin.display(description="pinned host key")
    def fingerprint(self, resource: Resource) -> str:
        try:
            pinned = resource.connection and resource.connection.fingerprint()
        except ProviderError as error:
            return f"Not known: {error}."
        return pinned or "None yet."

    @admin.display(description="protections")
    def has(self, resource: Resource) -> str:
        in_force = [p for p in resource.protections if p not in resource.missing_protections]
        return (", ".join(in_force) or "none") if resource.inspected_at else "not known yet"

    @admin.display(description="missing protections")
    def lacks(self, resource: Resource) -> str:
        missing = ", ".join(resource.missing_protections)
        words = missing and f"{missing} (so only superusers and trusted groups may use it)"
        return (words or "none") if resource.inspected_at else "not known yet"
