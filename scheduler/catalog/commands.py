"""From a package and a grant to the exact commands and environment of an attempt."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from providers.runner.protocol import Command
from providers.shell import set_up
from scheduler.catalog import paths, templates
from scheduler.catalog.package import Argument, Known, Package

SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
LAUNCHER_VARIABLES: Known = dict.fromkeys(["cores", "nodes", "memory_mb"])
_SETUP = "jobferry-setup"
# Set-up lines can hold secrets, so they come in the environment, where `ps` does not show them.
_SET_UP_AND_RUN = '_script=$JOBFERRY_SETUP; unset JOBFERRY_SETUP; eval "$_script"; exec "$@"'

# Open MPI would pin each task's first rank to core 0, and count slots by its own idea of cores.
_MPI = {
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


@dataclass(frozen=True)
class Installed:
    """What a command needs to know of an installation."""

    program: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    setup: Sequence[str] = ()
    launcher: Sequence[str] = ()


def request_values(
    package: Package, method: str, params: Mapping[str, Any], inputs: Mapping[str, str]
) -> dict[str, Any]:
    """The template variables that are known from submission on. An empty slot is ""."""
    slots = {s: paths.as_argument(inputs[s]) if s in inputs else "" for s in package.inputs}
    return {"method": method, "params": params, "inputs": slots}


def build(package: Package, installed: Installed, values: templates.Values) -> list[Command]:
    commands: list[Command] = []
    for step in package.steps_for(values["method"]):
        if step.when and not templates.evaluate(step.when, values):
            continue
        argv = [word for argument in step.command for word in _words(argument, values)]
        if not argv or not argv[0]:
            raise templates.TemplateFailed("it has no program: set one on the installation")
        if package.parallel == "mpi" and step.launcher:
            argv = [templates.render(word, values) for word in installed.launcher] + argv
        if installed.setup:
            # The arguments reach the shell as "$@", so it never parses them.
            argv = ["bash", "-c", _SET_UP_AND_RUN, _SETUP, *argv]
        commands.append({"argv": argv, "stdin": templates.render(step.stdin or "", values) or None})
    if not commands:
        raise templates.TemplateFailed("none of its commands applies")
    if package.checkpoint and values.get("restart"):
        commands[-1]["argv"] += (
            w for each in package.checkpoint.args for w in _words(each, values)
        )
    return commands


def without_setup(argv: list[str]) -> list[str]:
    return argv[4:] if argv[:2] == ["bash", "-c"] and argv[3:4] == [_SETUP] else argv


def _words(argument: Argument, values: templates.Values) -> Iterator[str]:
    if argument.when and not templates.evaluate(argument.when, values):
        return
    scopes = [values]
    if argument.each:
        items = templates.evaluate(argument.each, values) or []
        if not isinstance(items, list | tuple | range):
            raise templates.TemplateFailed(f"{argument.each!r} does not give a list")
        scopes = [{**values, "item": item} for item in items]
    for scope in scopes:
        yield from (templates.render(source, scope) for source in argument.args)


def environment(package: Package, installed: Installed, values: templates.Values) -> dict[str, str]:
    """Ranks times threads stay within the cores granted."""
    threads = "1" if package.parallel == "mpi" else str(values["cores"])
    own = [os.path.dirname(installed.program)] if installed.program.startswith("/") else []
    wanted = {name: templates.render(source, values) for name, source in package.env.items()}
    return {
        "PATH": ":".join([*(path for path in own if path not in SYSTEM_PATH), *SYSTEM_PATH]),
        "JOBFERRY_CORES": str(values["cores"]),
        "OMP_NUM_THREADS": threads,
        "MKL_NUM_THREADS": threads,
        "OPENBLAS_NUM_THREADS": "1",  # its own pool would run beside OpenMP's
        **(_MPI if package.parallel == "mpi" else {}),
        **{name: value for name, value in wanted.items() if value},
        **({"JOBFERRY_SETUP": set_up(installed.setup)} if installed.setup else {}),
        **installed.env,
    }


def programs(package: Package, installed: Installed, method: str) -> list[str]:
    """The programs whose installations a task may read: only those that an admin spelled out."""
    firsts = [word for step in package.steps_for(method) for word in step.command[0].args[:1]]
    named = [installed.program, *installed.launcher[:1], *firsts]
    return list(dict.fromkeys(name for name in named if name and "{" not in name))


def search_folders(installed: Installed) -> list[str]:
    """The folders on an installation's own search paths."""
    lists = (installed.env.get(name, "") for name in ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH"))
    return [path for paths_ in lists for path in paths_.split(":") if path.startswith("/")]
