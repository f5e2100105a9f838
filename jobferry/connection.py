"""Calls to one server, repeated until it answers.

This is on urllib because importing httpx takes longer than all of `jobferry ls`. Each call has
a connection of its own, so none goes stale while a laptop sleeps, and threads share nothing.
"""

import http.client
import json
import os
import ssl
import time
import urllib.request
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO, TypeVar
from urllib.error import URLError
from urllib.parse import parse_qsl, urlencode, urlsplit

from jobferry.errors import ClientError, Unreachable

Json = dict[str, Any]
T = TypeVar("T")

CHUNK_BYTES = 1 << 20
QUICK_SECONDS, SLOW_SECONDS = 30, 300  # of silence, before a call is tried again


@dataclass(frozen=True)
class Body:
    """`chunks` is called for each try, and starts from the first byte."""

    kind: str
    size: int
    chunks: Callable[[], Iterable[bytes]]


class _NoAnswer(Exception):
    def __init__(self, cause: object, sent: bool = True) -> None:
        super().__init__(str(cause) or type(cause).__name__)
        self.sent = sent


class Connection:
    def __init__(
        self, url: str, token: str, patience: float, notify: Callable[[str], object]
    ) -> None:
        self.url, self._token, self._patience, self._notify = url, token, patience, notify
        self._answered = False
        # With no handler for redirects, the token cannot be led to another host.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.UnknownHandler())
        if urlsplit(url).hostname not in ("127.0.0.1", "::1", "localhost"):
            self._opener.add_handler(urllib.request.ProxyHandler())
        if urlsplit(url).scheme == "https":
            self._opener.add_handler(
                urllib.request.HTTPSHandler(context=ssl.create_default_context())
            )

    def get(
        self, path: str, *, within: float | None = None, slow: bool = False, **query: Any
    ) -> Any:
        """`within` shortens the patience."""
        seconds: float = SLOW_SECONDS if slow else QUICK_SECONDS
        seconds = seconds if within is None else min(seconds, max(within, 2))
        path = with_query(path, query)
        return self._repeat(lambda: self._json(self._open(path, seconds)), within=within)

    def rows(self, path: str, **query: Any) -> Iterator[Json]:
        """All pages of a list. Only the query of `next` is used, whichever host it names."""
        while True:
            page = self.get(path, **query)
            yield from page["results"]
            if not page["next"]:
                return
            query = dict(parse_qsl(urlsplit(page["next"]).query))

    def post(self, path: str, content: Any) -> tuple[int, Any]:
        """The status and the answer. All tries carry one key, so the server acts only once."""
        body = content if isinstance(content, Body) else _json_body(content)
        headers = {"Idempotency-Key": os.urandom(16).hex()}

        def once() -> tuple[int, Any]:
            response = self._open(path, SLOW_SECONDS, headers, body)
            return response.status, self._json(response)

        return self._repeat(once, changes=True)

    def part(self, path: str, start: int) -> bytes:
        """The next bytes of a file that may be growing; none at its end."""
        headers = {"Range": f"bytes={start}-{start + 4 * CHUNK_BYTES - 1}"}

        def once() -> bytes:
            response = self._open(path, QUICK_SECONDS, headers)
            content = b"".join(_chunks(response))
            return content if response.status == 206 else content[start:]

        try:
            return self._repeat(once)
        except ClientError as error:
            if error.status == 416:
                return b""
            raise

    def fetch(self, path: str, file: BinaryIO, progress: Callable[[int], object]) -> None:
        """Stream an answer into a file. One that breaks off starts again."""

        def once() -> None:
            file.seek(0)
            file.truncate()
            for chunk in _chunks(self._open(path, SLOW_SECONDS)):
                file.write(chunk)
                progress(file.tell())

        self._repeat(once)

    def _repeat(
        self, once: Callable[[], T], changes: bool = False, within: float | None = None
    ) -> T:
        # A wrong address fails at once. A server that has answered may be restarting.
        patience, waited, pause, told = self._patience if self._answered else 0.0, 0.0, 0.05, False
        while True:
            began = time.monotonic()
            try:
                return once()
            except _NoAnswer as silence:
                if silence.sent:
                    patience = max(patience, self._patience if changes else min(self._patience, 2))
                # Capped, since on some systems the clock runs on while a laptop sleeps.
                waited += min(time.monotonic() - began, QUICK_SECONDS) + pause
                words = f"No answer from {self.url} ({silence})."
                if waited > (patience if within is None else min(patience, within)):
                    hint = "" if self._answered else " Is the server up, and is its address right?"
                    raise Unreachable(words + hint) from None
                if waited > 1 and not told:
                    self._notify(f"{words} Trying again.")
                    told = True
            time.sleep(pause)
            pause = min(2 * pause, 1)

    def _open(
        self,
        path: str,
        seconds: float,
        headers: Mapping[str, str] | None = None,
        body: Body | None = None,
    ) -> http.client.HTTPResponse:
        headers = {
            "Authorization": f"Bearer {self._token}",
            "User-Agent": "jobferry",
            **(headers or {}),
        }
        if body:
            headers |= {"Content-Type": body.kind, "Content-Length": str(body.size)}
        data = body.chunks() if body else None
        request = urllib.request.Request(f"{self.url}/api/v1/{path}", data, headers)
        try:
            response: http.client.HTTPResponse = self._opener.open(request, timeout=seconds)
        except URLError as error:  # while connecting or sending
            raise _NoAnswer(error.reason, sent=False) from None
        except OSError as error:
            raise _NoAnswer(error) from None
        except (http.client.HTTPException, UnicodeError):
            raise _NoAnswer("it does not speak HTTP", sent=False) from None
        if response.status >= 300:
            raise self._refusal(response)
        self._answered = True
        return response

    def _json(self, response: http.client.HTTPResponse) -> Any:
        try:
            return json.loads(b"".join(_chunks(response)))
        except ValueError:
            raise self._foreign(response.status) from None

    def _foreign(self, status: int) -> ClientError:
        return ClientError(f"{self.url} answered {status}, and not as jobferry does.", status)

    def _refusal(self, response: http.client.HTTPResponse) -> Exception:
        status, content = response.status, b"".join(_chunks(response))
        if status < 400:
            target = response.headers.get("Location", "elsewhere")
            return ClientError(f"{self.url} redirects to {target}. Use the final address.", status)
        try:
            errors = json.loads(content)["errors"]
            lines = [_line(each) for each in errors]
        except (ValueError, KeyError, TypeError):
            return (
                _NoAnswer(f"HTTP {status}") if status in (502, 503, 504) else self._foreign(status)
            )
        if status == 503 and errors[0].get("code") != "resource_unavailable":
            return _NoAnswer(lines[0].rstrip("."))
        self._answered = True
        if status == 401:
            lines.append("Run `jobferry login`, or check JOBFERRY_TOKEN.")
        return ClientError("\n".join(lines), status, errors)


def given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def with_query(path: str, query: Mapping[str, Any]) -> str:
    return f"{path}?{urlencode(given(**query), errors='replace')}".removesuffix("?")


def _line(error: Json) -> str:
    field = None if error["attr"] == "non_field_errors" else error["attr"]
    return ": ".join(filter(None, [field, error["detail"]]))


def _json_body(content: Any) -> Body:
    try:
        data = json.dumps(content, default=_plain).encode()
    except (TypeError, ValueError) as error:
        raise ClientError(f"This cannot be sent as JSON: {error}.") from None
    return Body("application/json", len(data), lambda: [data])


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"{value!r} is a {type(value).__name__}")


def _chunks(response: http.client.HTTPResponse) -> Iterator[bytes]:
    with response:
        try:
            while chunk := response.read(CHUNK_BYTES):
                yield chunk
        except (OSError, http.client.HTTPException) as error:
            raise _NoAnswer(error) from None
        if response.length:
            raise _NoAnswer("its answer broke off")
