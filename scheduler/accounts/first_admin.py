"""The one-time link that creates the first admin."""

import secrets
from pathlib import Path

from django.conf import settings
from django.utils.crypto import constant_time_compare

from scheduler.models import User


def _path() -> Path:
    return Path(settings.DATA, "first-admin-key")


def needed() -> bool:
    return not User.objects.filter(is_superuser=True).exists()


def issue_key() -> str:
    """A new key. It ends the one before it."""
    key = secrets.token_urlsafe(24)
    _path().touch(0o600)
    _path().write_text(key)
    return key


def accepts(key: str) -> bool:
    return needed() and _path().exists() and constant_time_compare(key, _path().read_text())


def spend_key() -> None:
    _path().unlink(missing_ok=True)
