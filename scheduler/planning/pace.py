"""How long the site's latest runs took. The policy's patience is measured by it."""

from dataclasses import dataclass, field

TURNS = 24  # the pace is that of the last one to two times this many machine-fulls
SHORT_SECONDS = 600.0  # headroom is for runs shorter than this
SHORT_MEMORY = 86400.0  # and is kept for a day after the last


@dataclass
class Spell:
    longest: float = 0
    core_seconds: float = 0
    cores: int = 0


@dataclass
class Pace:
    """It is counted in work done, so it suits any site's clock."""

    current: Spell = field(default_factory=Spell)
    before: Spell = field(default_factory=Spell)
    short_person: int | None = None
    short_at: float | None = None
    others_short_at: float | None = None

    def note(self, person: int, cores: int, seconds: float, at: float, capacity: int) -> None:
        if self.current.cores >= TURNS * capacity:
            self.before, self.current = self.current, Spell()
        self.current.longest = max(self.current.longest, seconds)
        self.current.core_seconds += cores * seconds
        self.current.cores += cores
        if seconds < SHORT_SECONDS:
            if person != self.short_person:
                self.others_short_at = self.short_at
            self.short_person, self.short_at = person, at

    @property
    def longest(self) -> float:
        return max(self.current.longest, self.before.longest)

    @property
    def mean(self) -> float:
        cores = max(self.current.cores + self.before.cores, 1)
        return (self.current.core_seconds + self.before.core_seconds) / cores

    def others_run_short(self, person: int, now: float) -> bool:
        at = self.others_short_at if person == self.short_person else self.short_at
        return at is not None and now - at < SHORT_MEMORY
