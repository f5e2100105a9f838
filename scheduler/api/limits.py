"""How much a request may carry, and in what form."""

import json
from collections.abc import Callable, Iterable
from typing import IO, Any

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from rest_framework.exceptions import ParseError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import JSONParser
from rest_framework.renderers import BaseRenderer

from scheduler.api.refusals import error_response

View = Callable[[HttpRequest], HttpResponseBase]


def body_limit(get_response: View) -> View:
    """Refuse by the declared length, before a byte is read."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        length = request.META.get("CONTENT_LENGTH") or "0"
        upload = request.content_type == "multipart/form-data"
        most = settings.MOST_FILE_BYTES if upload else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if length == "0" and "HTTP_TRANSFER_ENCODING" in request.META:
            return error_response(411, "length_required", "Send a Content-Length header.")
        if length.isdigit() and int(length) > most:
            return error_response(413, "too_large", f"This body has at most {most >> 20:,} MB.")
        return get_response(request)

    return middleware


class BoundedJSONParser(JSONParser):
    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        try:
            return json.loads(stream.read())
        except RecursionError:
            raise ParseError("The JSON is nested too deeply.") from None
        except ValueError as error:
            raise ParseError(f"This is not valid JSON: {error}") from None


class AlwaysJSON(DefaultContentNegotiation):
    """A client that asks for a log as text/plain must not get a 406."""

    def select_renderer(
        self, request: Any, renderers: Iterable[BaseRenderer], format_suffix: Any = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type
