"""Starts OpenSSH's programs, with none of the server's secrets."""

import os
import subprocess
from pathlib import Path
from typing import Any

from providers.interface import ProviderError

PASSED = ("PATH", "HOME", "USER", "LOGNAME", "SSH_AUTH_SOCK", "KRB5CCNAME", "KRB5_CONFIG")


def start(argv: list[str], folder: Path, **options: Any) -> subprocess.Popen[bytes]:
    """Paths relative to `folder` keep a socket's name short and need no quoting."""
    # ssh reaches a jump host through SHELL, which is nologin for many service accounts.
    env = {name: os.environ[name] for name in PASSED if name in os.environ} | {"SHELL": "/bin/sh"}
    try:
        return subprocess.Popen(argv, cwd=folder, env=env, **options)
    except FileNotFoundError as error:
        if error.filename != argv[0]:
            raise
        words = f"{argv[0]} is not installed on the server: install the OpenSSH client"
        raise ProviderError(words, permanent=True) from None


def run(argv: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    """For local work that takes a moment. It has no terminal, so it cannot prompt."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with start(argv, folder, start_new_session=True, **pipes) as process:
        try:
            out, err = process.communicate(timeout=20)
        except subprocess.TimeoutExpired:
            process.kill()
            out, err = b"", b"timed out"
    return subprocess.CompletedProcess(
        argv, process.returncode, out.decode(errors="replace"), err.decode(errors="replace")
    )
