"""The Django admin: one file for each group of models."""

from importlib import import_module

from django.contrib import admin as django_admin

from scheduler.admin import (  # noqa: F401  (each registers its models)
    accounts,
    home,
    jobs,
    limits,
    measurements,
    nodes,
    packages,
    resources,
    samples,
    shares,
    tasks,
    workflows,
)

site = django_admin.site
site.site_header = site.site_title = "jobferry"
site.index_title, site.index_template = "Admin", "admin/home.html"
site.index = home.index  # type: ignore[method-assign]

# Passes have rows of their own, so django-q's tables stay empty.
import_module("django_q.admin")
site.unregister([model for model in site._registry if model._meta.app_label == "django_q"])
