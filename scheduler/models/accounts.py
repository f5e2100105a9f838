import hashlib
import secrets

from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    pass


class Token(models.Model):
    """An API token. Only its hash is stored; deleting the row revokes it."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    prefix = models.CharField("starts with", max_length=12, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.prefix}…"

    @staticmethod
    def digest_of(secret: str) -> str:
        return hashlib.sha256(secret.encode()).hexdigest()

    @classmethod
    def issue(cls, user: User) -> str:
        secret = f"jf_{secrets.token_urlsafe(32)}"
        cls.objects.create(user=user, digest=cls.digest_of(secret), prefix=secret[:9])
        return secret


class IdempotencyKey(models.Model):
    """The answer that a create gave, to give again when its request is repeated."""

    user = models.ForeignKey(User, models.CASCADE, db_index=False, related_name="+")
    key = models.CharField(max_length=255)
    fingerprint = models.CharField(max_length=64)
    answer = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint("user", "key", name="one_answer_for_each_key")]

    def __str__(self) -> str:
        return self.key
