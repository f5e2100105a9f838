"""Finds a package's program on this machine, by what it answers and not by its name."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass

from scheduler.catalog import patterns
from scheduler.catalog.commands import Installed, environment
from scheduler.catalog.package import Detect, Package

TIMEOUT_SECONDS = 30
HEAD_BYTES = 1 << 16
OWN_PYTHON = "$PYTHON"


@dataclass(frozen=True)
class Found:
    program: str
    version: str
    launcher: list[str]


def find(package: Package) -> Found | None:
    if package.detect is None:
        return None
    for program in _candidates(package.detect):
        if _is_namesake(package.detect, program):
            continue
        match = patterns.compiled(package.detect.pattern).search(_answer(package, program))
        launcher = _launcher(package.detect, program)
        if match and launcher is not None:
            return Found(program, patterns.value(match) if match.lastindex else "", launcher)
    return None


def _candidates(detect: Detect) -> Iterator[str]:
    """Every program of each name: the first `orca` on the path may be the screen reader."""
    for name in detect.programs:
        if name == OWN_PYTHON:
            yield sys.executable
            continue
        paths = (shutil.which(name, path=folder) for folder in os.get_exec_path())
        yield from dict.fromkeys(os.path.abspath(path) for path in paths if path)


def _is_namesake(detect: Detect, program: str) -> bool:
    """Some programs must not even be asked: a screen reader would start to speak."""
    if detect.never_start is None:
        return False
    try:
        with open(program, "rb") as file:
            return bool(patterns.compiled(detect.never_start).search(file.read(HEAD_BYTES)))
    except OSError:
        return True


def _answer(package: Package, program: str) -> bytes:
    assert package.detect
    plain = package.model_copy(update={"env": {}})
    with tempfile.TemporaryDirectory() as scratch:
        env = environment(plain, Installed(program), {"cores": 1})
        try:
            return subprocess.run(
                [program, *package.detect.args],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=scratch,
                env={**env, "HOME": scratch, "TMPDIR": scratch},
                timeout=TIMEOUT_SECONDS,
            ).stdout
        except (OSError, subprocess.TimeoutExpired):
            return b""


def _launcher(detect: Detect, program: str) -> list[str] | None:
    """A launcher beside the program belongs to its own MPI, so that one goes first."""
    for path in (os.path.dirname(program), None):
        for name, *arguments in detect.launchers:
            if found := shutil.which(name, path=path):
                return [os.path.abspath(found), *arguments]
    return None if detect.launchers else []
