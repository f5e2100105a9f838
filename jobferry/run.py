"""`jobferry run`: submit one task, wait for it, and print its results."""

import json
import math
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from jobferry.client import Client, ClientError, Json


def typed_params(package: Json, pairs: list[str]) -> Json:
    """A value is read as JSON, unless its parameter takes it as text. The server checks it."""
    params: Json = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise ClientError(f"Write a parameter as KEY=VALUE, not {pair!r}.")
        params[name] = _typed(package.get("params", {}).get(name, {}), text)
    return params


def _typed(schema: Json, text: str) -> Any:
    kind = schema.get("type", "")
    if "string" in kind or text in schema.get("enum", []):
        return text
    with suppress(ValueError):
        plain = {"boolean": text.lower(), "integer": text.lstrip("+"), "number": text.lstrip("+")}
        return json.loads(plain.get(str(kind), text), parse_constant=str)
    with suppress(ValueError):
        if kind == "number" and math.isfinite(float(text)):
            return float(text)  # .5 is not JSON
    return text


def run(package_name: str, paths: list[Path], pairs: list[str], fields: Json) -> bool:
    """Files fill the slots in order; any more go beside them. True if the task completed."""
    client = Client()
    package = client.package(package_name)
    params, slots = typed_params(package, pairs), list(package.get("inputs", {}))
    sources = [{"file": client.upload(path)} for path in paths]
    inputs = dict(zip(slots, sources, strict=False))
    request = {"package": package_name, "params": params, "inputs": inputs, **fields}
    task = client.submit(request | {"files": sources[len(slots) :]})
    shown = [""]

    def show(task: Json) -> None:
        line = f"Task {task['id']} is {task['state']}. {task['reason']}".strip()
        if line != shown[0] and task["reason_code"] not in ("planning", "starting"):
            print(line, file=sys.stderr)
            shown[0] = line

    try:
        task = client.wait(task["id"], show)
    except KeyboardInterrupt:
        raise ClientError(f"The task goes on: {client.url}/tasks/{task['id']}/") from None
    for edit in task["attempts"][-1]["edits"] if task["attempts"] else []:
        before, after = edit["before"], edit["after"]
        change = f"{before!r} became {after!r}" if before else f"{after!r} was added"
        print(f"In the working copy of {edit['file']}, {change}.", file=sys.stderr)
    for name, value in task["results"].items():
        print(f"{name} = {value} {task['units'][name]}".strip())
    return bool(task["state"] == "completed")
