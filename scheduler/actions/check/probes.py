"""The tiny attempts of a check, and what their outputs mean."""

import secrets
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from providers.runner.protocol import Offer, Record
from scheduler.actions.check.findings import Finding, excerpt, sentence
from scheduler.actions.outcomes import judge
from scheduler.actions.snapshot import spreads
from scheduler.catalog import commands, detection, patterns
from scheduler.catalog.commands import Installed
from scheduler.catalog.package import Package
from scheduler.catalog.results import Reading
from scheduler.catalog.templates import TemplateFailed
from scheduler.models import Attempt, Installation, Resource

JOB, RANKS, MEMORY_MB = "Job", 2, 2000
_MARK = "jobferry: "  # set-up lines and programs print too
_MPIRUN = Installed(launcher=["mpirun", "-np", "{{ cores }}"])
_READABLE = "A task reads only the system's folders, its program's, and those in `readable`."

_TINY = f'pwd; echo >written && echo "{_MARK}$(uname -n)"'
_ASK = f"""
pwd
never_start=$1 program=$(type -P -- "$2"); shift 2
[ -x "$program" ] && {{ [ ! -r "$program" ] || head -c1 "$program" >/dev/null; }} ||
  {{ echo "{_MARK}missing"; exit; }}
if [ "$never_start" ]; then
  head -c {detection.HEAD_BYTES} "$program" | LC_ALL=C grep -aPq -- "$never_start"
  case $? in 0) echo "{_MARK}namesake $program"; exit;; 2) set --;; esac
fi
[ $# = 0 ] && {{ echo "{_MARK}found $program"; exit; }}
echo "{_MARK}asked $program"; shift
"$program" "$@" 2>&1 | head -c {detection.HEAD_BYTES}
"""


@dataclass(frozen=True)
class Ending:
    record: Record
    stdout: bytes
    stderr: bytes

    @property
    def said(self) -> tuple[str, str]:
        """The first word of our own line, and the rest of it."""
        line = patterns.text(self.stdout).partition(_MARK)[2].partition("\n")[0]
        return line.partition(" ")[0], line.partition(" ")[2]


@dataclass(frozen=True)
class Probe:
    what: str
    offer: Offer
    read: Callable[[Ending], tuple[bool | None, str]]  # once it has ended well
    cure: str = ""  # if it has not
    spread: bool = False
    nodes: tuple[str, ...] = ()  # empty: any
    optional: bool = False  # its program need not be there

    def finding(self, resource: Resource, ending: Ending) -> Finding:
        if ending.record["outcome"] == "succeeded":
            return Finding(self.what, *self.read(ending))
        if self.optional and ending.record.get("code") == "missing_program":
            return Finding(self.what, None, "Not tested: no mpirun, and no installation names one.")
        attempt = Attempt(resource_name=resource.name, launch=self.offer)
        error = patterns.text(ending.stderr).strip()
        reason = judge(attempt, ending.record, Reading({}, "", ""), error).reason
        words = sentence(" ".join(reason.partition(" Ask ")[0].split()) or ending.record["outcome"])
        return Finding(self.what, False, f"{words} {self.cure}".strip())


def plan(resource: Resource) -> Iterator[Probe | Finding]:
    """A finding stands for a probe that cannot even be built."""
    cure = "Check its settings `scratch` and `confine`, and its `workdir`."
    yield Probe(JOB, offer(["bash", "-c", _TINY]), _read_tiny, cure)
    launchers: dict[tuple[str, ...], Installation] = {}
    for each in resource.installations.select_related("package"):
        yield _installation(resource, each)
        if each.launcher and each.package.spec.parallel == "mpi":
            launchers.setdefault(tuple(each.launcher), each)
    for each in launchers.values():
        yield _mpi(resource, each)
    if not launchers:
        yield _mpi(resource, None)


def offer(
    argv: Sequence[str], installed: Installed | None = None, parallel: str | None = None
) -> Offer:
    """Built as a task's is, from a package whose command is `argv`."""
    installed = installed or Installed()
    words = {f"w{index}": word for index, word in enumerate(argv)}
    package = Package.model_validate(
        {
            "name": "check",
            "parallel": parallel,
            "params": {name: {"type": "string"} for name in words},
            "command": [f"{{{{ params.{name} }}}}" for name in words],
        }
    )
    cores = RANKS if parallel == "mpi" else 1
    values = {"method": "", "params": words, "cores": cores, "nodes": 1, "memory_mb": MEMORY_MB}
    return {
        "name": f"check-{secrets.token_hex(6)}",
        "rank": [0],
        "holds": [{"node": "check", "cores": 1, "memory_mb": 0, "gpus": 0}],
        "commands": commands.build(package, installed, values),
        "env": commands.environment(package, installed, values),
        "inputs": [],
        "harvest": {"inputs": [], "stamp": 0, "keep": [], "discard": [], "needed": []},
        "wall_time": detection.TIMEOUT_SECONDS,
        "memory_mb": MEMORY_MB,
        "checkpoint": None,
        "large_stack": False,
        "programs": commands.programs(package, installed, ""),
        "readable": commands.search_folders(installed),
        "kin": None,
        "trusted": True,
        "job": "",
        "packed": False,
        "seconds": 0,
    }


def _as_a_task_of(resource: Resource, installation: Installation, probe: Probe) -> Probe:
    spec, installed = installation.package.spec, installation.installed
    probe.offer["programs"] = commands.programs(spec, installed, _method(spec))
    probe.offer["readable"] += installation.readable
    probe.offer["large_stack"] = spec.large_stack
    if not resource.has_queue:
        return probe
    spread = spec.parallel == "mpi" and spreads(installation.launcher)
    return replace(probe, spread=spread, nodes=tuple(sorted(installation.nodes)))


def _method(spec: Package) -> str:
    return spec.default_method or next(iter(spec.methods), "")


def _read_tiny(ending: Ending) -> tuple[bool, str]:
    return True, f"A tiny job ran on {ending.said[0]}."


def _installation(resource: Resource, installation: Installation) -> Probe | Finding:
    spec, what = installation.package.spec, f"{installation.package} {installation.version}".strip()
    alone = replace(installation.installed, launcher=())
    named = commands.programs(spec, alone, _method(spec))
    if not named:
        return Finding(what, False, "It has no program: give the installation's `program`.")
    detect = spec.detect if installation.program else None
    ask = [detect.never_start or "", named[0], "ask", *detect.args] if detect else ["", named[0]]
    made = offer(["bash", "-c", _ASK, "bash", *ask], alone, spec.parallel)
    read = partial(_read_answer, spec, named[0])
    cure = f"Mend the installation's `setup`, `env` or `program`. {_READABLE}"
    return _as_a_task_of(resource, installation, Probe(what, made, read, cure))


def _read_answer(spec: Package, program: str, ending: Ending) -> tuple[bool, str]:
    state, path = ending.said
    if state == "found":
        return True, f"{path} is there and executable."
    if state == "namesake":
        return False, f"{path} is another program of that name. Correct the `program`."
    if state != "asked" or not spec.detect:
        cure = f"Correct the installation's `program` or `setup`. {_READABLE}"
        return False, f"A task finds no executable {program}. {cure}"
    answer = ending.stdout.partition(_MARK.encode())[2].partition(b"\n")[2]
    if match := patterns.compiled(spec.detect.pattern).search(answer):
        version = patterns.value(match) if match.lastindex else ""
        return True, f"{path} answers as {spec.name} {version}".strip() + "."
    return False, (
        f"{path} does not answer as {spec.name}. It said: {excerpt(patterns.text(answer))}. "
        f"Correct the installation's `program`, `env` or `setup`. {_READABLE}"
    )


def _mpi(resource: Resource, installation: Installation | None) -> Probe | Finding:
    installed = installation.installed if installation else _MPIRUN
    what = f"MPI ({shlex.join(installed.launcher[:1])})"
    try:
        made = offer(["/bin/sh", "-c", f"echo {_MARK}rank"], installed, "mpi")
    except TemplateFailed as error:
        return Finding(what, False, f"Its `launcher` cannot be built: {error}.")
    read = partial(_read_ranks, spreads(installed.launcher))
    if installation is None:
        cure = "Before you add an MPI program, choose a `launcher` that works here."
        return Probe(what, made, read, cure, optional=True)
    cure = f"Mend the `launcher` or `setup` of {installation}. {_READABLE}"
    return _as_a_task_of(resource, installation, Probe(what, made, read, cure))


def _read_ranks(spread: bool, ending: Ending) -> tuple[bool, str]:
    ranks = ending.stdout.count(f"{_MARK}rank".encode())
    if ranks != RANKS:
        cure = "The `launcher` must take the number of ranks from {{ cores }}."
        return False, f"It was to start {RANKS} ranks, and started {ranks}. {cure}"
    if spread:
        return True, (
            f"{RANKS} ranks ran. The batch system starts them, so they cannot be confined: "
            "only superusers and its `trusted_groups` may use this launcher."
        )
    return True, f"{RANKS} ranks ran on one node, with the protections of a task."
