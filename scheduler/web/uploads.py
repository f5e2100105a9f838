"""Uploads are stored as they arrive, so that a refused form comes back with them."""

import re
from collections.abc import Iterable

from django.core.files.uploadedfile import UploadedFile

from scheduler.models import File, User
from scheduler.models.writing import writing
from scheduler.storage import files


def store(user: User, uploads: Iterable["UploadedFile[bytes]"]) -> list[File]:
    rows = [files.store(each.chunks(files.CHUNK_BYTES), each.name or "file") for each in uploads]
    if not rows:
        return []
    for row in rows:
        row.owner, row.name = user, row.name.replace("\0", "")
    with writing():
        return File.objects.bulk_create(rows, batch_size=500)


def kept(user: User, ids: Iterable[str]) -> list[File]:
    """The user's earlier uploads with these ids."""
    numbers = [each for each in ids if re.fullmatch("[0-9]{1,18}", each)]
    return list(File.objects.filter(owner=user, pk__in=numbers).defer("data").order_by("id"))
