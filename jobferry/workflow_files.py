"""Reads a task or a workflow from YAML or JSON."""

import json

from jobferry import documents
from jobferry.connection import Json
from jobferry.errors import ClientError


def parse(source: bytes, origin: str) -> Json:
    try:
        try:
            data = json.loads(source)  # YAML reads most JSON, but slowly, and not with tabs
        except (ValueError, RecursionError):
            data = documents.load(source, "workflow file", ("args", "version"))
    except documents.BadDocument as error:
        raise ClientError(f"{', '.join(filter(None, [origin, error.where]))}: {error}") from None
    if not isinstance(data, dict):
        raise ClientError(f"{origin}: Give a task with `package`, or `tasks`, or a `sweep`.")
    return data
