"""Which server to call, and with which token."""

import json
import os
from pathlib import Path
from urllib.parse import urlsplit

from click import get_app_dir

from jobferry.errors import ClientError
from jobferry.saving import whole_file

DEFAULT_URL = "http://127.0.0.1:8000"


def _path() -> Path:
    return Path(get_app_dir("jobferry")) / "login.json"


def store(url: str, token: str) -> Path:
    with whole_file(_path(), mode=0o600) as file:
        file.write(json.dumps({"url": url, "token": token}).encode())
    return _path()


def _stored() -> tuple[str, str]:
    try:
        login = json.loads(_path().read_bytes())
        return str(login["url"]), str(login["token"])
    except (OSError, ValueError, KeyError, TypeError):
        return DEFAULT_URL, ""  # logging in mends it


def choose_url(url: str | None) -> str:
    url = (url or os.environ.get("JOBFERRY_URL") or _stored()[0]).strip().rstrip("/")
    try:
        parts = urlsplit(url)
        plain = parts.hostname and parts.port != 0 and not set(url) & set("@?# ")
        if plain and parts.scheme in ("http", "https") and url.isascii() and url.isprintable():
            return url.removesuffix("/api/v1")
    except ValueError:
        pass
    raise ClientError(f"{url!r} is not a server's address, such as https://jobferry.example.org.")


def choose_token(url: str, token: str | None) -> str:
    token = (token or os.environ.get("JOBFERRY_TOKEN", "")).strip()
    if not token:
        own_url, stored = _stored()
        token = stored if own_url == url else ""
    if not (token and token.isascii() and token.isprintable()):
        raise ClientError(
            f"There is no token for {url}. Run `jobferry login`, or set JOBFERRY_TOKEN. "
            "On the server, `jobferry token NAME` makes one."
        )
    return token
