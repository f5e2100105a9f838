import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from providers.interface import ProviderError


@contextmanager
def locked(folder: Path, seconds: float = 60) -> Iterator[None]:
    """One holder among all processes and threads."""
    give_up = time.monotonic() + seconds
    with (folder / "lock").open("a") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > give_up:
                    raise ProviderError("another login is under way: let it finish") from None
                time.sleep(0.02)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # closing is not enough if another thread has forked
