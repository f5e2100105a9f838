"""The REST calls that the command line needs."""

import os
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

ENDED = ("completed", "failed", "cancelled")
PATIENCE_SECONDS = 300  # for a server that has answered before, and may be restarting

Json = dict[str, Any]


class ClientError(Exception):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.url = (url or os.environ.get("JOBFERRY_URL") or "http://127.0.0.1:8000").rstrip("/")
        token = (token or os.environ.get("JOBFERRY_TOKEN", "")).strip()
        if not token or not token.isascii():
            raise ClientError("Set JOBFERRY_TOKEN. On the server, `jobferry token NAME` makes one.")
        headers = {"Authorization": f"Bearer {token}"}
        self._http = httpx.Client(headers=headers, timeout=httpx.Timeout(300, connect=10))
        self._answered = False

    def _call(self, method: str, path: str, **arguments: Any) -> Any:
        """Safe to repeat: each create carries a key that the server remembers."""
        headers = {"Idempotency-Key": uuid.uuid4().hex} if method == "POST" else {}
        give_up = time.monotonic() + (PATIENCE_SECONDS if self._answered else 0)
        while True:
            try:
                url = f"{self.url}/api/v1/{path}"
                response = self._http.request(method, url, headers=headers, **arguments)
                if response.status_code not in (502, 503, 504) or time.monotonic() > give_up:
                    self._answered = True
                    return _body(response)
            except (httpx.TransportError, httpx.InvalidURL) as error:
                if time.monotonic() > give_up:
                    raise ClientError(
                        f"No answer from {self.url} ({error}). Is JOBFERRY_URL right?"
                    ) from None
            time.sleep(0.5)

    def package(self, name: str) -> Json:
        try:
            package: Json = self._call("GET", f"packages/{quote(name, safe='')}/")
        except ClientError as error:
            if error.status == 404:
                self._call("POST", "quotes/", json={"package": name})  # refused, with the nearest
            raise
        return package

    def upload(self, path: Path) -> int:
        with path.open("rb") as file:
            return int(self._call("POST", "files/", files={"file": (path.name, file)})["id"])

    def submit(self, task: Json) -> Json:
        answer: Json = self._call("POST", "tasks/", json=task)
        return answer

    def wait(self, task_id: int, seen: Callable[[Json], None] = lambda task: None) -> Json:
        began = time.monotonic()
        while True:
            task: Json = self._call("GET", f"tasks/{task_id}/")
            seen(task)
            if task["state"] in ENDED:
                return task
            time.sleep(min(0.02 + (time.monotonic() - began) / 20, 2))


def _body(response: httpx.Response) -> Any:
    try:
        body = response.json()
        if response.is_success:
            return body
        lines = [": ".join(filter(None, [e["attr"], e["detail"]])) for e in body["errors"]]
    except (ValueError, KeyError, TypeError):
        lines = [f"{response.url} answered {response.status_code}, and not as jobferry does."]
    raise ClientError("\n".join(lines), response.status_code)
