"""Work that is submitted under a name is found again by it, instead of being run twice."""

import hashlib
import json
from collections.abc import Callable, Iterator
from typing import Any

from scheduler.actions.idempotency import Create
from scheduler.models import File, Name, User
from scheduler.models.writing import writing
from scheduler.problems import Conflict, check_storable, refuse


class Naming:
    def __init__(self, user: User, kind: str, data: Any, anew: bool) -> None:
        """`kind` is "task" or "workflow"."""
        check_storable(data)
        name = data.get("name") if isinstance(data, dict) else None
        if not name or not isinstance(name, str):
            raise refuse(
                "name", f"To attach, send one {kind}, with a name that is text.", "required"
            )
        self.kind, self.anew = kind, anew
        self.key: dict[str, Any] = {"owner": user, "name": name}
        content = json.dumps([kind, _by_content(user, data)], sort_keys=True)
        self.fingerprint = hashlib.sha256(content.encode()).hexdigest()

    def earlier(self) -> int | None:
        """The id of the work that has this name and content."""
        row = None if self.anew else Name.objects.filter(**self.key).first()
        if row and row.fingerprint != self.fingerprint:
            has = f"task {row.task_id}" if row.task_id else f"workflow w{row.workflow_id}"
            raise Conflict(
                f"The name {row.name!r} is that of your {has}, which has other content. "
                "Choose another name, or run this anew with --again (attach=anew)."
            )
        return (row.task_id or row.workflow_id) if row else None

    def guarding(self, create: Create, show: Callable[[int], Any]) -> Create:
        """Of two requests that race, the second gets the work of the first."""

        def named() -> Any:
            with writing():
                if earlier := self.earlier():
                    return show(earlier)
                answer = create()
                work = {"task_id": None, "workflow_id": None, f"{self.kind}_id": answer["id"]}
                defaults = {"fingerprint": self.fingerprint, **work}
                Name.objects.update_or_create(**self.key, defaults=defaults)
                return answer

        return named


def _by_content(user: User, data: Any) -> Any:
    """A file that was uploaded again is the same file, and null means left out."""
    rows = File.objects.visible_to(user).only("name", "sha256").in_bulk(set(_file_ids(data)))

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(plain, value))
        if not isinstance(value, dict):
            return value
        file = rows.get(value["file"]) if type(value.get("file")) is int else None
        own = {key: plain(each) for key, each in value.items() if each is not None}
        return own | {"file": [file.name, file.sha256]} if file else own

    return plain(data)


def _file_ids(value: Any) -> Iterator[int]:
    if isinstance(value, dict):
        if type(value.get("file")) is int and 0 <= value["file"] < 2**63:
            yield value["file"]
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _file_ids(each)
