from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from scheduler.actions.racks import our_cores
from scheduler.admin.base import few
from scheduler.admin.catalog import CatalogAdmin
from scheduler.models import Downtime, Node
from scheduler.planning.terms import count


@admin.register(Node)
class NodeAdmin(CatalogAdmin):
    list_display = [
        *("name", "resource", "rack", "state", "enabled", "cores", "others", "ours"),
        *("in_queues", "memory_mb", "gpus", "software"),
    ]
    list_filter = ["resource", "state", "enabled", "cloud", "rack"]
    search_fields = ["name", "software", "rack"]
    readonly_fields = ["state", "raw_state", "busy_cores", "in_queues"]
    actions = ["drain", "put_back"]

    def needless(self, obj: Node | None) -> tuple[str, ...]:
        return () if obj else tuple(self.readonly_fields)

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page, held = super().get_changelist_instance(request), our_cores()
        for node in page.result_list:
            node.our_cores = held[node.resource_id, node.name]
        return page

    @admin.display(description="used by others", ordering="busy_cores")
    def others(self, node: Node) -> int:
        return node.busy_cores

    @admin.display(description="used by us")
    def ours(self, node: Any) -> int:
        return int(node.our_cores)

    @admin.display(description="queues")
    def in_queues(self, node: Node) -> str:
        return ", ".join(node.queues)

    @admin.action(description="Drain", permissions=["change"])
    def drain(self, request: HttpRequest, nodes: QuerySet[Node]) -> None:
        words = f"Drained {_switch(nodes, False)}. What runs there goes on; nothing new starts."
        self.message_user(request, words, messages.SUCCESS)

    @admin.action(description="Put back in service", permissions=["change"])
    def put_back(self, request: HttpRequest, nodes: QuerySet[Node]) -> None:
        self.message_user(request, f"Put {_switch(nodes, True)} back in service.", messages.SUCCESS)


def _switch(nodes: QuerySet[Node], enabled: bool) -> str:
    one, number = nodes.first(), nodes.update(enabled=enabled)
    if one:  # one save tells the cycle of them all
        one.enabled = enabled
        one.save(update_fields=["enabled"])
    return count(number, "node")


@admin.register(Downtime)
class DowntimeAdmin(CatalogAdmin):
    list_display = ["resource", "on_nodes", "starts_at", "ends_at", "reason"]
    list_filter = ["resource"]
    search_fields = ["resource__name", "reason"]
    ordering = ["-starts_at"]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        if db_field.name in ("starts_at", "ends_at"):
            options["help_text"] = f"In the server's zone, {timezone.get_current_timezone_name()}."
        return super().formfield_for_dbfield(db_field, request, **options)

    @admin.display(description="nodes")
    def on_nodes(self, downtime: Downtime) -> str:
        return few(downtime.nodes) or "all"
