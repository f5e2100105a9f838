"""Fills in the admin's forms as a browser would."""

from django import forms
from django.urls import reverse


def url_of(model, view="changelist", *arguments):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}", args=arguments)


def _forms(page):
    if "adminform" in page.context:
        yield page.context["adminform"].form
        sets = [inline.formset for inline in page.context["inline_admin_formsets"]]
    else:
        sets = [page.context["cl"].formset]
    for formset in sets:
        yield from (formset.management_form, *formset)


def _entries(field):
    widget = field.field.widget
    if not isinstance(widget, forms.MultiWidget):
        return [(field.html_name, field.value())]
    return [(f"{field.html_name}_{n}", v) for n, v in enumerate(widget.decompress(field.value()))]


def shown(page):
    fields = (field for form in _forms(page) for field in form)
    values = dict(entry for field in fields for entry in _entries(field))
    return {name: value for name, value in values.items() if value is not None}


def save(client, address, changes):
    return client.post(address, shown(client.get(address)) | changes | {"_save": ""})


def errors_of(page):
    assert page.status_code == 200
    bound = (form for form in _forms(page) if isinstance(form, forms.ModelForm))
    return [message for form in bound for each in form.errors.values() for message in each]


def act(client, model, action, rows, **more):
    data = {"action": action, "_selected_action": [row.pk for row in rows], **more}
    return client.post(url_of(model), data, follow=True)
