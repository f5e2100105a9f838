"""Draws a form's fields with Bootstrap's classes."""

from typing import Any

from django import forms
from django.forms.widgets import ChoiceWidget
from django.utils.safestring import SafeString


def _css_class(widget: forms.Widget) -> str:
    if isinstance(widget, forms.Select):
        return "form-select"
    if isinstance(widget, forms.CheckboxInput):
        return "form-check-input"
    return "" if isinstance(widget, ChoiceWidget) else "form-control"


class BootstrapField(forms.BoundField):
    def as_widget(
        self, widget: forms.Widget | None = None, attrs: Any = None, only_initial: bool = False
    ) -> SafeString:
        own = self.field.widget
        classes = [_css_class(own), own.attrs.get("class"), "is-invalid" if self.errors else ""]
        attrs = {"class": " ".join(filter(None, classes)), **(attrs or {})}
        return super().as_widget(widget, attrs, only_initial)
