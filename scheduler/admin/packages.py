from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from scheduler.actions.entries import InstallationEntry
from scheduler.admin.catalog import CatalogAdmin
from scheduler.admin.fields import CatalogForm, YamlField
from scheduler.models import Installation, Package


class PackageForm(CatalogForm):
    definition = YamlField(
        rows=32,
        required=True,
        help_text="In YAML, as in a catalog file but without the name. The least is a line such "
        'as: command: ["{{ program }}"]. Tasks keep the definition they were submitted with.',
    )


@admin.register(Package)
class PackageAdmin(CatalogAdmin):
    form = PackageForm
    list_display = ["name", "title", "seats", "installed_on"]
    fields = ["name", "seats", "definition"]
    search_fields = ["name"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("installations__resource")

    def title(self, package: Package) -> str:
        return package.spec.title

    def installed_on(self, package: Package) -> str:
        return ", ".join(sorted({each.resource.name for each in package.installations.all()}))


@admin.register(Installation)
class InstallationAdmin(CatalogAdmin):
    secret = InstallationEntry.secret
    list_display = ["package", "resource", "version", "program"]
    list_filter = ["resource"]
    search_fields = ["package__name", "resource__name", "program"]
