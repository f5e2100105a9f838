from typing import Any

from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import SAFE_METHODS, IsAuthenticated
from rest_framework.request import Request

from scheduler.models import Token, User


class BearerToken(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        token = Token.objects.select_related("user").filter(digest=Token.digest_of(key)).first()
        if token is None or not token.user.is_active:
            raise AuthenticationFailed("This token is not valid. `jobferry token NAME` makes one.")
        return token.user, token


class AdminsWrite(IsAuthenticated):
    message = "Only admins may change the catalog, or check a resource."

    def has_permission(self, request: Request, view: Any) -> bool:
        signed_in = super().has_permission(request, view)
        return signed_in and (request.method in SAFE_METHODS or caller(request).is_superuser)


def caller(request: Request) -> User:
    assert isinstance(request.user, User)
    return request.user
