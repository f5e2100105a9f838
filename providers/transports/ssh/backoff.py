"""How the last login went, kept on disk, because frequent logins get a lab banned."""

import time
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from providers.interface import ProviderError

UNANSWERED = (1, 60)  # the first wait and the longest, in seconds
REFUSED = (300, 6 * 3600)
FREE_DROPS = 5
STEADY_SECONDS = 120
DROPPING = "the connection keeps dropping: check the network, and the host's limits on logins"


class Login(BaseModel):
    circumstances: str
    words: str
    permanent: bool
    repeats: int
    at: float

    @property
    def wait(self) -> float:
        first, longest = REFUSED if self.permanent else UNANSWERED
        doublings = self.repeats - (FREE_DROPS if self.words == DROPPING else 0)
        return 0 if doublings < 0 else min(first << min(doublings, 20), longest)


@dataclass(frozen=True)
class Backoff:
    file: Path
    circumstances: str  # what happened under other settings or keys does not count

    def check(self) -> None:
        last = self._last()
        if last and 0 <= time.time() - last.at < last.wait:
            raise ProviderError(last.words, last.permanent)

    def failed(self, error: ProviderError) -> None:
        last = self._last()
        again = last and last.words != DROPPING and last.permanent == error.permanent
        self._note(error, last if again else None)

    def succeeded(self) -> None:
        """A host that lets us in and hangs up at once must not be hammered either."""
        last = self._last()
        again = last and last.words == DROPPING and time.time() - last.at < STEADY_SECONDS
        self._note(ProviderError(DROPPING), last if again else None)

    def _note(self, error: ProviderError, repeated: Login | None) -> None:
        login = Login(
            circumstances=self.circumstances,
            words=str(error),
            permanent=error.permanent,
            repeats=repeated.repeats + 1 if repeated else 0,
            at=time.time(),
        )
        self.file.write_text(login.model_dump_json(), encoding="utf-8")

    def _last(self) -> Login | None:
        try:
            last = Login.model_validate_json(self.file.read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return last if last.circumstances == self.circumstances else None
