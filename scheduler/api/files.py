from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from rest_framework.decorators import api_view, parser_classes
from rest_framework.exceptions import NotFound
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from providers.runner.folder import WORK
from scheduler.actions.request import Shape
from scheduler.actions.workflows import archive
from scheduler.api.authentication import caller
from scheduler.api.bytes import download, serve
from scheduler.api.creating import created
from scheduler.api.paging import MOST_ROWS, number_in
from scheduler.api.tasks import visible_task
from scheduler.models import Attempt, File
from scheduler.problems import Conflict, check_storable, parse, refuse, within
from scheduler.storage import files, outputs


@api_view(["POST"])
@parser_classes([MultiPartParser])
def upload(request: Request) -> Response:
    sent = request.FILES.getlist("file")
    if len(sent) != 1:
        raise refuse("file", "Send one file, as the multipart field `file`.", "required")
    file = files.store(sent[0].chunks(files.CHUNK_BYTES), sent[0].name or "file")
    file.owner = caller(request)

    def create() -> dict[str, Any]:
        file.save()
        return _shown(file)

    return created(request, [file.name, file.sha256], lambda: create)


class _Wanted(Shape):
    name: str
    sha256: str


@api_view(["POST"])
def known(request: Request) -> Response:
    """The id of each file that the caller has uploaded before, so that none is sent twice."""
    data: Any = request.data
    if not isinstance(data, list) or len(data) > 10 * MOST_ROWS:
        raise refuse("", f"Send a list of at most {10 * MOST_ROWS:,} of {{name, sha256}}.")
    check_storable(data)
    wanted = []
    for index, each in enumerate(data):
        with within(index):
            wanted.append(parse(_Wanted, each))
    own = File.objects.filter(owner=caller(request), sha256__in={each.sha256 for each in wanted})
    ids = {(name, sha256): pk for pk, name, sha256 in own.values_list("id", "name", "sha256")}
    return Response([ids.get((each.name, each.sha256)) for each in wanted])


def _shown(file: File) -> dict[str, Any]:
    return {"id": file.pk, "name": file.name, "size": file.size, "sha256": file.sha256}


@api_view(["GET"])
def detail(request: Request, pk: int, content: bool = False) -> HttpResponseBase:
    file = get_object_or_404(File.objects.visible_to(caller(request)), pk=pk)
    return serve(request, files.open_stored(file), file.name) if content else Response(_shown(file))


def _attempt(request: Request, pk: int) -> Attempt | None:
    number = number_in(request, "attempt")
    attempt = outputs.latest_attempt(visible_task(request, pk), number)
    if number is not None and attempt is None:
        raise NotFound(f"The task has no attempt {number}.")
    return attempt


@api_view(["GET", "HEAD"])
def log(request: Request, pk: int, name: str) -> HttpResponseBase:
    return serve(request, outputs.open_file(_attempt(request, pk), name))


@api_view(["GET"])
def listing(request: Request, pk: int) -> Response:
    start = number_in(request, "start") or 0
    limit = min(number_in(request, "limit") or 10 * MOST_ROWS, 10 * MOST_ROWS)
    found, end = outputs.list_files(_attempt(request, pk)), start + limit
    following = replace_query_param(request.build_absolute_uri(), "start", end)
    results = [{"path": path, "name": path, "size": size} for path, size in found[start:end]]
    return Response({"results": results, "next": following if end < len(found) else None})


@api_view(["GET", "HEAD"])
def output(request: Request, pk: int, path: str) -> HttpResponseBase:
    try:
        return serve(request, outputs.open_file(_attempt(request, pk), WORK + path), path)
    except FileNotFoundError:
        raise NotFound("The task has no such file.") from None


@api_view(["GET"])
def zipped(request: Request, pk: int) -> HttpResponseBase:
    task = visible_task(request, pk)
    if not task.ended:
        raise Conflict(f"The task is {task.state}. Until it has ended, fetch its files one by one.")
    return download(archive.of_task(task), f"task-{pk}.zip", "application/zip")
