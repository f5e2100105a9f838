from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.template.loader import render_to_string
from django.utils.html import format_html

from providers.registry import kinds
from scheduler.admin.fields import CatalogForm
from scheduler.admin.ssh import SshForm
from scheduler.models import Resource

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


class WholeResourceForm(ResourceForm, SshForm):
    """For superusers. A form takes its declared fields even where a page leaves them out."""

    class Media:
        js = ["jobferry/resource.js"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "settings" in self.fields:
            self.fields["host"].label = "Driven from"
            field = self.fields["settings"]
            field.widget.attrs["rows"] = 8
            field.help_text = format_html("{}{}", field.help_text, _settings_of_each_kind())


def _settings_of_each_kind() -> str:
    described = {
        name: [
            (setting, about.description, about.default if _is_worth_saying(about.default) else "")
            for setting, about in kind.settings_type.model_fields.items()
        ]
        for name, kind in kinds().items()
    }
    return render_to_string("admin/provider_settings.html", {"kinds": described})


def _is_worth_saying(default: Any) -> bool:
    return isinstance(default, int | float | str)
