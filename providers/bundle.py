"""Packs the runner into one zipapp."""

import hashlib
import io
import tempfile
import zipfile
from functools import cache
from pathlib import Path


@cache
def zipapp() -> bytes:
    """The same source always gives the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("__main__.py"), "from runner.main import main\nmain()\n")
        for path in sorted((Path(__file__).parent / "runner").glob("*.py")):
            archive.writestr(zipfile.ZipInfo(f"runner/{path.name}"), path.read_bytes())
    return buffer.getvalue()


@cache
def name() -> str:
    return f"runner-{hashlib.sha256(zipapp()).hexdigest()[:12]}.pyz"


def install(folder: Path) -> Path:
    """Write the zipapp under a name of its own, so an upgrade never changes a running one."""
    path = folder / name()
    if not path.exists() or path.read_bytes() != zipapp():
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            draft = Path(scratch, path.name)
            draft.write_bytes(zipapp())
            draft.replace(path)
    return path
