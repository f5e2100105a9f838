"""What the kinds that use our runner share: the way to their gateway, and their files."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

from providers.interface import MOST_PIECES, PIECE_BYTES, Context, Fenced, ProviderError, Settings
from providers.problems import cannot_write
from providers.runner.protocol import Harvest, Hold, Offer, Site, Stale
from providers.transports.choice import transport_for

SLOWEST_BYTES_PER_SECOND = 5 << 20  # of a disk, for the time that a checksum may take


class WithRunner:
    settings_type: ClassVar[type[Settings]] = Settings
    has_queue: ClassVar[bool] = False

    def __init__(self, context: Context) -> None:
        self.context = context
        self.settings = self.settings_type.model_validate(context.settings)
        self.transport = transport_for(context, self.settings, self.has_queue)

    def _call(self, call: str, /, **given: Any) -> Any:
        try:
            return self.transport.call(call, **given)
        except Stale as stale:
            raise Fenced(stale.args[0]) from None
        except OSError as error:
            raise ProviderError(
                cannot_write(error.strerror) if error.errno else error.strerror or ""
            ) from error

    @property
    def _scratch(self) -> str:
        return self.settings.scratch and f"{self.settings.scratch}/jobferry-{self.context.key}"

    def _order(
        self, offers: Sequence[Offer], nodes: Sequence[Hold], confine: bool = True
    ) -> dict[str, Any]:
        settings, home = self.settings, self.transport.facts()["home"]
        confine = confine and settings.confine
        site: Site = {
            "nodes": list(nodes),
            "confine": confine,
            "require": list(self.context.protections) if confine else [],
            "readable": settings.readable,
            "writable": settings.writable,
            "hidden": [*self.context.secrets, home],
            "scratch": self._scratch,
        }
        for entry in (entry for offer in offers for entry in offer["inputs"] if "program" in entry):
            entry["program"] = f"{home}/inputs/{Path(entry['program']).name}"
        if self.context.ssh or self.has_queue:
            offers = [_from_stock(offer, home) for offer in offers]
        return {"call": "offer", "offers": offers, "site": site}

    def _place(self, address: str) -> str:
        job, _, name = address.rpartition("/")
        return f"jobs/{job}/attempts/{name}" if job else f"attempts/{name}"

    def outputs(self, address: str, harvest: Harvest) -> list[tuple[str, int]]:
        found = self.transport.call("outputs", place=self._place(address), harvest=harvest)
        return [(path, size) for path, size in found]

    def open(self, address: str, path: str) -> BinaryIO:
        return self.transport.open(self._place(address), path)

    def read(self, address: str, pieces: Sequence[tuple[str, int, int]]) -> list[bytes]:
        return list(self.transport.call("read", place=self._place(address), pieces=pieces))

    def checksums(self, address: str, files: Sequence[tuple[str, int]]) -> list[str]:
        seconds = sum(size for _, size in files) / SLOWEST_BYTES_PER_SECOND
        place, paths = self._place(address), [path for path, _ in files]
        return list(self.transport.call("checksums", seconds, place=place, paths=paths))

    def send(self, files: Iterable[Path]) -> None:
        named = {file.name: file for file in files}
        lacking = self.transport.call("lacking", names=list(named))
        pieces: list[tuple[str, int, int]] = []
        blobs: list[bytes] = []

        def flush() -> None:
            seconds = sum(size for _, _, size in pieces) / SLOWEST_BYTES_PER_SECOND
            self.transport.call("put", seconds, blobs, pieces=pieces)
            del pieces[:], blobs[:]

        for name, have in lacking.items():
            for offset, data, size in _pieces(named[name], have):
                pieces.append((name, offset, size))
                blobs.append(data)
                if sum(map(len, blobs)) >= PIECE_BYTES or len(blobs) >= MOST_PIECES:
                    flush()
        if pieces:
            flush()

    def prune(self, keep: Iterable[str]) -> int:
        return int(self._call("prune", keep=list(keep)))


def _pieces(file: Path, start: int) -> Iterator[tuple[int, bytes, int]]:
    size = file.stat().st_size
    start = start if start <= size else 0
    with file.open("rb") as stream:
        stream.seek(start)
        for offset in range(start, max(size, start + 1), PIECE_BYTES):
            yield offset, stream.read(PIECE_BYTES), size


def _from_stock(offer: Offer, home: str) -> Offer:
    inputs = [
        {**each, "source": f"{home}/inputs/{Path(each['source']).name}"}
        if "source" in each
        else each
        for each in offer["inputs"]
    ]
    return {**offer, "inputs": inputs}  # type: ignore[typeddict-item]
