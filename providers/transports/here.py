"""The gateway inside this very process."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

from providers import bundle
from providers.runner import folder
from providers.runner.gateway import Gateway


class Here:
    def __init__(self, home: str, apps: Path) -> None:
        self.gateway = Gateway(home, lambda: str(bundle.install(apps)))

    def facts(self) -> dict[str, str]:
        return {"home": self.gateway.home}

    def call(
        self, call: str, /, seconds: float = 0, blobs: Sequence[bytes] = (), **given: Any
    ) -> Any:
        return self.gateway.calls[call](**given, **({"blobs": blobs} if blobs else {}))

    def open(self, place: str, path: str) -> BinaryIO:
        return folder.read_output(f"{self.gateway.home}/{place}", path)
