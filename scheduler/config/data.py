"""The folder that holds the SQLite file, stored files and keys."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def data_folder(chosen: str, checkout: Path) -> Path:
    if chosen:
        folder = Path(chosen).expanduser().resolve()
    elif (checkout / "manage.py").exists():
        folder = checkout / "data"
    else:
        folder = Path.home() / ".local/share/jobferry"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    for name in ("tmp", "static"):
        (folder / name).mkdir(0o700, exist_ok=True)
    return folder


def secret_key(folder: Path) -> str:
    """Made once. When two processes race, both end up with the same key."""
    path = folder / "secret-key"
    if not path.exists():
        # A folder that was made for us may be open to other accounts.
        with suppress(PermissionError):
            folder.chmod(folder.stat().st_mode & 0o770)
        with tempfile.NamedTemporaryFile("w", dir=folder) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()
