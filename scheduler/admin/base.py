"""What every admin page shares: one writer at a time, and secrets for superusers alone."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import IntegrityError
from django.db.models import Model
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse

from scheduler.models import User
from scheduler.models.writing import writing
from scheduler.problems import Conflict

_CLASH = "Nothing was saved: two entries would share a name. Rename one at a time, and save each."


def user_of(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user


def address(model: type[Model], page: str = "changelist", *arguments: Any) -> str:
    return reverse(f"admin:scheduler_{model._meta.model_name}_{page}", args=arguments)


def few(names: Sequence[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


class Admin(admin.ModelAdmin[Any]):
    secret: tuple[str, ...] = ()  # fields that only superusers may read
    pages: tuple[str, ...] = ()  # more pages of a row: `NAME_page` serves each, outside `writing`

    def get_urls(self) -> list[URLPattern]:
        own = [
            path(
                f"<int:pk>/{page}/",
                self.admin_site.admin_view(self._serve),
                {"page": page},
                name=f"{self.opts.app_label}_{self.opts.model_name}_{page}",
            )
            for page in self.pages
        ]
        return own + super().get_urls()

    def _serve(self, request: HttpRequest, pk: int, page: str) -> Any:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if (row := self.get_object(request, str(pk))) is None:
            raise Http404
        return getattr(self, f"{page}_page")(request, row)

    def show(
        self, request: HttpRequest, row: Model, template: str, title: str, **more: Any
    ) -> HttpResponse:
        about = {"opts": self.opts, "original": row, "title": title, "subtitle": str(row)}
        context = self.admin_site.each_context(request) | about | more
        return TemplateResponse(request, f"admin/{template}.html", context)

    def changelist_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.write(request, partial(super().changelist_view, request, *args, **kwargs))

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.write(request, partial(super().changeform_view, request, *args, **kwargs))

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.write(request, partial(super().delete_view, request, *args, **kwargs))

    def write(self, request: HttpRequest, view: Callable[[], HttpResponse]) -> HttpResponse:
        """A POST checks and saves inside one `writing`, so what it checked is still true."""
        if request.method in ("GET", "HEAD"):
            return view()
        try:
            with writing():
                response = view()
        except Conflict as conflict:
            self.message_user(request, str(conflict), messages.ERROR)
            return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")
        except IntegrityError:  # rows of one form that swap names pass their checks one by one
            self.message_user(request, _CLASH, messages.ERROR)
            return redirect(request.get_full_path())
        self.after_commit()
        return response

    def after_commit(self) -> None:
        """For slow work, which must not hold up other writers."""

    def hidden(self, request: HttpRequest) -> tuple[str, ...]:
        return () if user_of(request).is_superuser else self.secret

    def needless(self, obj: Any) -> tuple[str, ...]:
        """Fields that say nothing about this row, or about a new one."""
        return ()

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        hidden = (*self.hidden(request), *self.needless(obj))
        return [
            (title, {**part, "fields": fields})
            for title, part in super().get_fieldsets(request, obj)
            if (fields := [name for name in part["fields"] if name not in hidden])
        ]

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """A filter in the address would give a secret away letter by letter."""
        secret = lookup.partition("__")[0] in self.hidden(request)
        return not secret and super().lookup_allowed(lookup, value, request)
