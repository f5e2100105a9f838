"""Signing in, and the first admin."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.forms import AuthenticationForm, BaseUserCreationForm
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from scheduler.accounts import first_admin
from scheduler.models import User
from scheduler.models.writing import writing
from scheduler.web.bootstrap import BootstrapField


class SignInForm(AuthenticationForm):
    bound_field_class = BootstrapField


class SignIn(LoginView):
    form_class = SignInForm
    template_name = "web/sign_in.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(no_admin=first_admin.needed(), **context)


class FirstAdminForm(BaseUserCreationForm[User]):
    bound_field_class = BootstrapField

    class Meta:
        model = User
        fields = ["username"]
        help_texts = {"username": ""}

    def __init__(self, data: Any) -> None:
        super().__init__(data, instance=User(is_staff=True, is_superuser=True))
        self.fields["password1"].help_text = "Long, not a common one, and unlike the username."
        self.fields["password2"].help_text = ""


@never_cache
def create_first_admin(request: HttpRequest, key: str) -> HttpResponse:
    form = FirstAdminForm(request.POST if request.method == "POST" else None)
    if first_admin.accepts(key) and (admin := _create(form, key)):
        login(request, admin)
        messages.success(request, f"Welcome, {admin}. Run a sample to see jobferry at work.")
        return redirect("packages")
    if not first_admin.accepts(key):
        return render(request, "web/spent_link.html", {"no_admin": first_admin.needed()}, None, 404)
    return render(request, "web/first_admin.html", {"form": form})


def _create(form: FirstAdminForm, key: str) -> User | None:
    if not form.is_bound:
        return None
    with writing():
        if not (first_admin.accepts(key) and form.is_valid()):
            return None
        admin = form.save()
    first_admin.spend_key()
    return admin
