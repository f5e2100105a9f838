"""Forms for the catalog. They only read what was typed: the checks are the models' own."""

from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS

from scheduler.catalog import documents
from scheduler.problems import Refused


class _TypedAsText(forms.CharField):
    def __init__(self, rows: int = 3, required: bool = False, **options: Any) -> None:
        widget = forms.Textarea({"rows": rows, "class": "code", "spellcheck": "false"})
        super().__init__(widget=widget, required=required, **options)

    def as_text(self, value: Any) -> str:
        raise NotImplementedError

    def prepare_value(self, value: Any) -> str:
        return value if isinstance(value, str) else self.as_text(value) if value else ""


class LinesField(_TypedAsText):
    """A list, one entry on each line."""

    how = "One on each line."

    def as_text(self, value: Any) -> str:
        return "\n".join(value)

    def to_python(self, value: Any) -> Any:
        lines = (super().to_python(value) or "").split("\n")
        return [line.strip() for line in lines if line.strip()]


class YamlField(_TypedAsText):
    """A mapping, as in a catalog file."""

    how = "In YAML, as NAME: value."

    def as_text(self, value: Any) -> str:
        return documents.dump(value)

    def to_python(self, value: Any) -> Any:
        try:
            data = documents.load(value or "")
        except Refused as refused:
            raise forms.ValidationError([str(each) for each in refused.problems]) from None
        if not isinstance(data, dict | None):
            raise forms.ValidationError("Give a mapping, with NAME: value on each line.")
        return data or {}


class CatalogForm(forms.ModelForm[Any]):
    def _post_clean(self) -> None:
        # As in REST and YAML, the model judges only what could be read in full.
        if not self.errors:
            super()._post_clean()  # type: ignore[misc]

    def add_error(self, field: str | None, error: Any) -> None:
        """The model may blame a field that this form does not show."""
        if field is None and hasattr(error, "error_dict"):
            for name, errors in error.error_dict.items():
                super().add_error(name if name in self.fields else NON_FIELD_ERRORS, errors)
        else:
            super().add_error(field, error)
