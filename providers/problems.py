"""What can be wrong with a resource's folders, in words that give the cure."""

import re

NAMEABLE = re.compile(r"[A-Za-z0-9_.+@/-]+")  # a path that any batch system's script can hold
NAMEABLE_WORDS = "only letters, digits and _ . + @ / -"


def cannot_write(why: str | None) -> str:
    full = re.search(r"No space left|[Qq]uota exceeded|File too large", why or "")
    mend = "make room there" if full else "let its account write there"
    cure = f"an admin must {mend}, or give it another `workdir`"
    return f"its work folder cannot be written ({why}); {cure}"


def bad_scratch(why: str) -> str:
    return f"its scratch folder cannot be used ({why}); an admin must correct its setting `scratch`"
