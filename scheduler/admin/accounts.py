from functools import partial
from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as auth
from django.contrib.auth.models import Group
from django.http import HttpRequest, HttpResponse

from scheduler.admin.base import Admin
from scheduler.models import Token, User

admin.site.unregister(Group)


@admin.register(User)
class UserAdmin(Admin, auth.UserAdmin[Any]):
    list_display = ["username", "email", "is_active", "is_staff", "is_superuser", "last_login"]

    def user_change_password(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.write(request, partial(super().user_change_password, request, *args, **kwargs))


@admin.register(Group)
class GroupAdmin(Admin, auth.GroupAdmin):
    pass


@admin.register(Token)
class TokenAdmin(Admin):
    """`jobferry token NAME` makes one. Deleting it revokes it."""

    list_display = ["prefix", "user", "created_at"]
    fields = ["prefix", "user", "created_at"]
    search_fields = ["prefix", "user__username"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
