"""Who may see a page."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django_htmx.http import HttpResponseClientRefresh

from scheduler.models import User

View = Callable[..., HttpResponse]


def signed_in(view: View) -> View:
    """The view gets the user after the request."""

    @wraps(view)
    def page(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if isinstance(request.user, User):
            return view(request, request.user, **arguments)
        if getattr(request, "htmx", False):  # a poll would follow a redirect out of sight
            return HttpResponseClientRefresh()
        return redirect_to_login(request.get_full_path())

    return never_cache(page)
