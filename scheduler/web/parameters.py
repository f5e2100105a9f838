"""A form field for each parameter's schema. Fields only read what was typed; the schema judges."""

import json
from contextlib import suppress
from typing import Any

from django import forms

from scheduler.catalog.templates import as_text


class TextField(forms.CharField):
    """Text as it was typed, without the carriage returns that browsers add."""

    def __init__(self, **options: Any) -> None:
        super().__init__(strip=False, **options)

    def to_python(self, value: Any) -> str | None:
        text = super().to_python(value)
        return text and text.replace("\r\n", "\n")


class _NumberField(forms.FloatField):
    def to_python(self, value: Any) -> Any:
        with suppress(TypeError, ValueError):
            return int(value)  # a program may take 300 and not 300.0
        return super().to_python(value)

    def validate(self, value: Any) -> None:
        if not isinstance(value, int):
            super().validate(value)


class _JSONField(forms.CharField):
    def to_python(self, value: Any) -> Any:
        text = super().to_python(value)
        try:
            return json.loads(text) if text else None
        except (ValueError, RecursionError):
            raise forms.ValidationError('Give JSON, such as [1, 2] or {"a": "text"}.') from None


def code_area(rows: int) -> forms.Textarea:
    return forms.Textarea({"rows": rows, "class": "font-monospace", "spellcheck": "false"})


def field_for(name: str, schema: dict[str, Any]) -> forms.Field:
    """Its value is None when the parameter is left to its default."""
    default, kind = schema.get("default"), schema.get("type")
    as_json = None if default is None else json.dumps(default)
    words = schema.get("description", "")
    options = {"label": schema.get("title", name), "help_text": words, "required": False}
    field: forms.Field
    if kind == "boolean" and default is not None:
        return forms.BooleanField(initial=default, **options)
    if "enum" in schema or kind == "boolean":
        choices = [(json.dumps(each), as_text(each)) for each in schema.get("enum", [True, False])]
        blank = [("", "")] if default is None else []
        field = forms.TypedChoiceField(
            choices=blank + choices, coerce=json.loads, empty_value=None, initial=as_json, **options
        )
    elif kind in ("integer", "number"):
        field = _NumberField(initial=default, **options)
        field.widget.attrs["step"] = 1 if kind == "integer" else "any"
    elif kind == "string":
        widget = code_area(5) if "\n" in (default or "") else None
        empty = None if default is None else ""
        field = TextField(initial=default, empty_value=empty, widget=widget, **options)
    else:
        options["help_text"] = f"{words} As JSON.".strip()
        field = _JSONField(initial=as_json, widget=code_area(2), **options)
    field.widget.attrs["required"] = "default" not in schema
    return field
