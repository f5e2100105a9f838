"""Names of files inside a task's folder."""

import re

LONGEST_PATH, LONGEST_NAME = 1000, 255


def check_relative(path: str) -> str:
    """The path in its plain form. Raises ValueError if it could leave the folder."""
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]
    if not parts or path[0] in "/\\" or ".." in parts:
        raise ValueError(f"{path[:100]!r} must be a relative path that stays in the task's folder")
    if re.search(r"[\x00-\x1f]", path):
        raise ValueError(f"{path[:100]!r} must not hold control characters")
    if len(path.encode()) > LONGEST_PATH or any(len(p.encode()) > LONGEST_NAME for p in parts):
        raise ValueError(f"A name has at most {LONGEST_NAME} bytes, and a path {LONGEST_PATH}")
    return "/".join(parts)


def plain(path: str) -> str:
    """For programs that split names at spaces or hand them to a shell."""
    return re.sub(r"^[-+]|[^A-Za-z0-9_.+/-]", "_", path)


def as_argument(path: str) -> str:
    """A file's name must not read as an option."""
    return f"./{path}" if path[0] in "-+@" else path
