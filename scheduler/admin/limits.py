from django.contrib import admin

from scheduler.admin.catalog import CatalogAdmin
from scheduler.models import LaunchRule, PackLimit
from scheduler.planning.terms import count


@admin.register(PackLimit)
class PackLimitAdmin(CatalogAdmin):
    list_display = ["for_package", "software", "max_cores", "max_nodes"]
    list_editable = ["max_cores", "max_nodes"]
    search_fields = ["package", "software"]

    @admin.display(description="package", ordering="package")
    def for_package(self, limit: PackLimit) -> str:
        return limit.package or "(default)"


@admin.register(LaunchRule)
class LaunchRuleAdmin(CatalogAdmin):
    list_display = ["name", "order", "package", "resource", "gives"]
    list_select_related = ["resource"]
    search_fields = ["name", "package"]
    fieldsets = [
        (None, {"fields": ["name", "order"]}),
        (
            "Tasks that match",
            {
                "description": "A condition that is left empty matches everything.",
                "fields": [
                    *("package", "methods", "parameter", "value"),
                    *("resource", "provider", "software"),
                ],
            },
        ),
        (
            "What they get",
            {
                "description": "A ban, some cores or all free cores. The pack limit caps them.",
                "fields": ["ban", "cores", "all_free_cores", "min_cores", "seconds"],
            },
        ),
    ]

    def gives(self, rule: LaunchRule) -> str:
        parts = [
            rule.ban and "a ban",
            rule.cores and count(rule.cores, "core"),
            rule.all_free_cores and "all free cores",
            rule.seconds and f"{rule.seconds} seconds",
        ]
        return ", ".join(str(part) for part in parts if part)
