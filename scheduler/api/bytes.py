"""Serves what users and tasks wrote: in ranges, and never as a page of ours."""

import os
import re
from collections.abc import Iterator
from typing import BinaryIO

from django.http import HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header
from rest_framework.request import Request

from scheduler.api.refusals import error_response
from scheduler.storage.files import CHUNK_BYTES


def serve(request: Request, stream: BinaryIO, download_as: str | None = None) -> HttpResponseBase:
    """Without a name it shows as text. A file that is growing is cut at its present size."""
    size = stream.seek(0, os.SEEK_END)
    span = _span(request.headers.get("Range", ""), size)
    response: HttpResponseBase
    if span is not None and not span:
        stream.close()
        response = error_response(416, "bad_range", f"It has {size} bytes.")
        response["Content-Range"] = f"bytes */{size}"
        return response
    kind = "application/octet-stream" if download_as else "text/plain; charset=utf-8"
    response = download(_read(stream, span or range(size)), download_as, kind)
    response["Content-Length"] = len(span or range(size))
    response["Accept-Ranges"] = "bytes"
    if span:
        response.status_code = 206
        response["Content-Range"] = f"bytes {span.start}-{span.stop - 1}/{size}"
    return response


def download(chunks: Iterator[bytes], download_as: str | None, kind: str) -> HttpResponseBase:
    response = StreamingHttpResponse(chunks, kind)
    response["Content-Security-Policy"] = "sandbox"
    response["Cache-Control"] = "private, no-cache"
    if download_as:
        name = "".join(c if c.isprintable() else "_" for c in download_as.rpartition("/")[2])
        response["Content-Disposition"] = content_disposition_header(True, name) or "attachment"
    return response


def _span(header: str, size: int) -> range | None:
    """None for a header to ignore, as RFC 9110 allows; empty for a range past the end."""
    match = re.fullmatch(r"bytes=([0-9]{0,20})-([0-9]{0,20})", header.strip())
    first, last = match.groups() if match else ("", "")
    if not first:
        return range(max(size - int(last), 0), size) if last else None
    if last and int(last) < int(first):
        return None
    return range(min(int(first), size), min(int(last) + 1, size) if last else size)


def _read(stream: BinaryIO, span: range) -> Iterator[bytes]:
    with stream:
        stream.seek(span.start)
        for start in span[::CHUNK_BYTES]:
            yield stream.read(min(CHUNK_BYTES, span.stop - start))
