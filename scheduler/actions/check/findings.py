"""What a check has found, and how that is kept on its resource."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from django.utils import timezone

from scheduler.models import Pass, Resource
from scheduler.models.passes import CHECK, pass_name, ring, wake
from scheduler.models.writing import writing


@dataclass(frozen=True)
class Finding:
    what: str
    ok: bool | None  # None: not tested, or only a note
    words: str


def sentence(words: object) -> str:
    text = str(words).strip()
    # A first word that may be a program's or a host's name keeps its spelling.
    if text.partition(" ")[0] in ("a", "it", "its", "no", "one", "the"):
        text = text[0].upper() + text[1:]
    # A full stop must not be copied with a public key.
    return text if text.endswith((".", "?", "…")) or "authorized_keys" in text else f"{text}."


def excerpt(output: str) -> str:
    return " ".join(output.replace("\0", "").split())[-400:] or "nothing"


def request_check(resource: Resource) -> None:
    """Have the workers check it. `Resource.checked` shows how far they are."""
    name = pass_name(CHECK, resource.pk)
    with writing():
        store(resource, "waiting")
        row = Pass(name=name, resource=resource, remote=resource.is_remote)
        Pass.objects.bulk_create([row], ignore_conflicts=True)
        wake(name)
        ring()  # a new row is due already, so `wake` is silent


def store(
    resource: Resource,
    state: Literal["waiting", "running", "done"],
    findings: Sequence[Finding] = (),
) -> None:
    """Call it inside `writing`."""
    at = timezone.now().isoformat(timespec="seconds")
    resource.checked = {"state": state, "at": at, "findings": [vars(each) for each in findings]}
    Resource.objects.filter(pk=resource.pk).update(checked=resource.checked)
