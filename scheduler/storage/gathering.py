"""The stored logs and files of many tasks, and a zip of them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import islice

from django.db.models import F
from zipstream import ZIP_STORED, ZipStream

from jobferry.folders import natural
from providers.runner.folder import LOGS, WORK
from scheduler.models import File, Phase, Task
from scheduler.storage import files

TASKS_AT_ONCE = 200


def written_by(tasks: Iterable[Task]) -> Iterator[tuple[Task, dict[str, File]]]:
    """Each task with what its latest attempt left, by path. Its logs are among that."""
    rest = iter(tasks)
    while some := list(islice(rest, TASKS_AT_ONCE)):
        rows = File.objects.filter(
            attempt__task__in=[task.pk for task in some],
            attempt__number=F("attempt__task__attempt_count"),
            attempt__phase=Phase.CLOSED,
        )
        found: dict[int, dict[str, File]] = defaultdict(dict)
        for file in rows.annotate(task=F("attempt__task")):
            path = file.name.removeprefix(WORK)
            found[vars(file)["task"]][file.name if path in LOGS else path] = file
        for task in some:  # an empty log has no row
            yield task, {name: files.store([], name) for name in LOGS} | found[task.pk]


def fitting(written: Mapping[str, File], patterns: Collection[str]) -> list[str]:
    """The paths that a pattern names or fits, with file2 before file10."""
    wanted = [pattern.removeprefix("./") for pattern in patterns]
    found = [
        path
        for path in written
        if any(path == each or (each not in written and fnmatchcase(path, each)) for each in wanted)
    ]
    return sorted(found, key=natural)


def zipped(members: Iterable[tuple[str, File | Iterator[bytes]]]) -> Iterator[bytes]:
    """Streamed: only the list of names grows with the number of files."""
    archive, pending = ZipStream(compress_type=ZIP_STORED), bytearray()
    for path, content in members:
        if not isinstance(content, File):
            archive.add(content, path)
        elif content.data is not None:
            archive.add(bytes(content.data), path)
        else:
            archive.add(_chunks(content), path, size=content.size)
        for chunk in archive.all_files():
            pending += chunk
            if len(pending) >= files.CHUNK_BYTES:
                yield bytes(pending)
                pending.clear()
    yield bytes(pending) + b"".join(archive.footer())


def _chunks(file: File) -> Iterator[bytes]:
    with files.open_stored(file) as stream:
        yield from files.chunks_of(stream)
