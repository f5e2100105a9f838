from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from scheduler.models import Token, User


class BearerToken(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        token = Token.objects.select_related("user").filter(digest=Token.digest_of(key)).first()
        if token is None or not token.user.is_active:
            raise AuthenticationFailed("This token is not valid. `jobferry token NAME` makes one.")
        return token.user, token


def caller(request: Request) -> User:
    assert isinstance(request.user, User)
    return request.user
