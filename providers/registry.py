"""The installed kinds of resource."""

from functools import cache
from importlib.metadata import entry_points

from providers.batch.dialect import Dialect
from providers.batch.provider import Batch
from providers.interface import Provider


@cache
def kinds() -> dict[str, type[Provider]]:
    """An entry point in `jobferry.providers` names a provider, or a batch system's dialect."""
    found = {point.name: point.load() for point in entry_points(group="jobferry.providers")}
    return {
        name: Batch.speaking(kind) if Dialect in kind.__mro__ else kind
        for name, kind in sorted(found.items())
    }
