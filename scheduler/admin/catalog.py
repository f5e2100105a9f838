"""The admin of any catalog entry."""

from typing import Any

from django.db import models
from django.http import HttpRequest
from django.utils.html import escape
from django.utils.text import capfirst

from scheduler.admin.base import Admin
from scheduler.admin.fields import CatalogForm, LinesField, YamlField


class CatalogAdmin(Admin):
    form = CatalogForm

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        if not isinstance(db_field, models.JSONField):
            return super().formfield_for_dbfield(db_field, request, **options)
        kind = LinesField if db_field.get_default() == [] else YamlField
        help_text = escape(f"{db_field.help_text} {kind.how}")
        return kind(label=capfirst(db_field.verbose_name), help_text=help_text)
