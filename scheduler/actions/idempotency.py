"""A create that is repeated with the same key gives its first answer, and creates nothing."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from rest_framework.utils.encoders import JSONEncoder

from scheduler.models import IdempotencyKey, User
from scheduler.models.writing import writing
from scheduler.problems import Conflict, refuse

Create = Callable[[], Any]


def once(user: User, key: str | None, request: Any, prepare: Callable[[], Create]) -> Any:
    """`prepare` does the slow checks, and gives the function that stores and answers in JSON."""
    if not key:
        return prepare()()
    if len(key) > 255 or not key.isprintable():
        raise refuse("Idempotency-Key", "Use at most 255 printable characters.")
    fingerprint = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
    earlier = IdempotencyKey.objects.filter(user=user, key=key)
    if not (row := earlier.first()):
        create = prepare()
        with writing():
            row = earlier.first() or IdempotencyKey.objects.create(
                user=user,
                key=key,
                fingerprint=fingerprint,
                answer=json.dumps(create(), cls=JSONEncoder),
            )
    if row.fingerprint != fingerprint:
        raise Conflict("This Idempotency-Key was used for another request. Use a new key.")
    return json.loads(row.answer)
