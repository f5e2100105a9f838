"""`jobferry login`."""

import os
import sys
from getpass import getpass

import click

from jobferry import logins
from jobferry.client import Client
from jobferry.commands.options import command
from jobferry.commands.terminal import note, one_line, out, out_json
from jobferry.errors import ClientError


@command
@click.argument("url", required=False)
def login(url: str | None, as_json: bool) -> None:
    """Store a server's address and your token.

    The token is asked for, or read from stdin.
    """
    url = logins.choose_url(url)
    try:
        token = (
            getpass(f"Token for {url}: ") if sys.stdin.isatty() else sys.stdin.readline()
        ).strip()
    except (EOFError, UnicodeError):
        token = ""
    if not token:  # the client would fall back on a token that is meant for another server
        raise ClientError("No token was given. On the server, `jobferry token NAME` makes one.")
    try:
        username = Client(url, token).me()
    except ClientError as error:
        if error.status != 401:
            raise
        raise ClientError(f"{url} does not know this token.", 401, error.errors) from None
    path = logins.store(url, token)
    if as_json:
        out_json({"url": url, "username": username, "path": str(path)})
    else:
        out(f"Logged in to {url} as {one_line(username)}. The token is in {path}.")
    for variable, value in (("JOBFERRY_URL", url), ("JOBFERRY_TOKEN", token)):
        if os.environ.get(variable, "").strip().rstrip("/") not in ("", value):
            note(f"{variable} is set, and wins over this login.")
