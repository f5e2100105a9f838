"""An attempt's logs and files: from the resource while it runs, from the store afterwards."""

import io
import re
from contextlib import suppress
from typing import BinaryIO

from providers.interface import Provider
from providers.runner.folder import LOGS, WORK
from scheduler.models import Attempt, File, Phase, Resource, Task
from scheduler.storage.files import open_stored, store


def latest_attempt(task: Task, number: int | None = None) -> Attempt | None:
    attempts = task.attempts.select_related("resource")
    return (attempts if number is None else attempts.filter(number=number)).last()


def stored_name(path: str) -> str:
    """A program may name a file with bytes that are not text, or with line breaks."""
    unambiguous = path.replace("\\x", "\\x5cx").encode(errors="surrogateescape")
    text = unambiguous.decode(errors="backslashreplace")
    return re.sub(r"[\x00-\x1f]", lambda match: f"\\x{ord(match[0]):02x}", text)


def store_output(attempt: Attempt, path: str, content: bytes) -> File:
    file = store([content], stored_name(path))
    file.attempt_id = attempt.pk
    return file


def _holder(attempt: Attempt | None) -> Resource | None:
    """The resource that has an open attempt's files."""
    if attempt is None or attempt.phase == Phase.CLOSED or attempt.resource is None:
        return None
    if attempt.resource.is_remote and attempt.phase == Phase.PLANNED:
        return None
    return attempt.resource


def _live(attempt: Attempt | None) -> Provider | None:
    """The provider to ask for an open attempt's files. One that is silent raises ProviderError."""
    resource = _holder(attempt)
    return resource.connect() if resource else None


def may_keep_waiting(attempt: Attempt | None) -> bool:
    """Whether its files are on a remote resource that is known to be in trouble."""
    resource = _holder(attempt)
    return bool(resource and resource.is_remote and resource.problem)


def _is_closed(attempt: Attempt) -> bool:
    """Its folder is removed only after this turns true, so ask after looking there."""
    return Attempt.objects.filter(pk=attempt.pk, phase=Phase.CLOSED).exists()


def list_files(attempt: Attempt | None) -> list[tuple[str, int]]:
    """The path and size of each file that the attempt has written."""
    if attempt is None:
        return []
    found: list[tuple[str, int]] = []
    if provider := _live(attempt):
        with suppress(OSError):  # a running task may have closed a folder to its owner
            found += provider.outputs(attempt.address, attempt.launch["harvest"])
    if _is_closed(attempt):
        found = list(attempt.files.values_list("name", "size"))
    return sorted((stored_name(p[len(WORK) :]), size) for p, size in found if p not in LOGS)


def open_file(attempt: Attempt | None, path: str) -> BinaryIO:
    """`path` is a log's name, or starts with `work/`. A log that has not begun is empty."""
    if attempt and (provider := _live(attempt)):
        try:
            return provider.open(attempt.address, path)
        except (OSError, ValueError):
            pass  # not written yet, or stored and removed a moment ago
    if attempt and "\0" not in path and (file := attempt.files.filter(name=path).first()):
        return open_stored(file)
    if path in LOGS:
        return io.BytesIO()
    raise FileNotFoundError(path)
