"""What every admin page shares: one writer at a time, and secrets for superusers alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from scheduler.models import User
from scheduler.models.writing import writing
from scheduler.problems import Conflict

_CLASH = "Nothing was saved: two entries would share a name. Rename one at a time, and save each."


def user_of(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user


class Admin(admin.ModelAdmin[Any]):
    secret: tuple[str, ...] = ()  # fields that only superusers may read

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

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        hidden = self.hidden(request)
        return [
            (title, {**part, "fields": [name for name in part["fields"] if name not in hidden]})
            for title, part in super().get_fieldsets(request, obj)
        ]

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """A filter in the address would give a secret away letter by letter."""
        secret = lookup.partition("__")[0] in self.hidden(request)
        return not secret and super().lookup_allowed(lookup, value, request)
