"""The commands of PBS, and which of its two flavours answers them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal

from pydantic import Field

from providers.batch.dialect import Answer, Dialect, Request, Run, Submission, output
from providers.batch.settings import BatchSettings
from providers.found import FoundJob, Inspection
from providers.interface import ProviderError
from providers.kinds.pbs.jobs import read_jobs
from providers.kinds.pbs.nodes import read_site
from providers.kinds.pbs.script import job_script
from providers.kinds.pbs.submission import read_submission
from providers.kinds.pbs.values import count, node_name

FORGOTTEN = re.compile("Unknown Job Id|not configured to maintain job history")


class PbsSettings(BatchSettings):
    flavour: Literal["", "pro", "torque"] = Field(
        "", description="pro (PBS Pro and OpenPBS) or torque. Empty: ask qstat."
    )


class Pbs(Dialect):
    settings_type: ClassVar[type[BatchSettings]] = PbsSettings
    # With another prefix in the account's environment, qsub would skip every directive.
    environment: ClassVar[Mapping[str, str]] = {"PBS_DPREFIX": "#PBS"}
    variables: ClassVar[Sequence[str]] = ("PBS_*", "NCPUS")  # `allocation` needs NCPUS
    core_counts: ClassVar[Sequence[str]] = ("NCPUS", "PBS_NP", "PBS_NUM_PPN")
    host_file: ClassVar[str] = "PBS_NODEFILE"

    @property
    def _fixed_flavour(self) -> str:
        return self.settings.flavour if isinstance(self.settings, PbsSettings) else ""

    @property
    def _torque(self) -> bool:
        return (self._fixed_flavour or self.flavour) == "torque"

    def script(self, request: Request, start: str, log: str) -> str:
        return job_script(request, start, log, self._torque)

    def submit_command(self, script: str) -> Sequence[str]:
        return ["qsub", script]

    def read_submission(self, answer: Answer) -> Submission:
        return read_submission(answer, self._torque)

    def cancel_command(self, ids: Sequence[str]) -> Sequence[str]:
        return ["qdel", *ids]

    def jobs(self, run: Run, everyone: bool = False) -> list[FoundJob]:
        # No -u: on PBS Pro it turns the answer into a table with ids and names cut short.
        found = read_jobs(output(run, ["qstat", "-f"]), self._torque)
        # A job whose owner cannot be read may be ours, and must not seem to have gone.
        return [job for job in found if everyone or job.owner in (self.user, "")]

    def past_jobs(self, run: Run, ids: Sequence[str], days: int) -> list[FoundJob]:
        if not ids:
            return []
        # To Torque, -x means XML. It lists what it remembers without being asked.
        answer = run(["qstat", *([] if self._torque else ["-x"]), "-f", *ids])
        if answer.code != 0 and not _only_forgotten(answer):
            raise ProviderError(f"qstat failed: {answer.words}")
        return read_jobs(answer.out, self._torque)

    def inspect(self, run: Run) -> Inspection:
        flavour = self._fixed_flavour or _read_flavour(run(["qstat", "--version"]))
        return read_site(
            server=output(run, ["qstat", "-B", "-f"]),
            queues=output(run, ["qstat", "-Q", "-f"]),
            nodes=output(run, ["pbsnodes", "-a" if flavour == "torque" else "-av"]),
            flavour=flavour,
        )

    def allocation(self, variables: Mapping[str, str], host_file: str) -> list[tuple[str, int]]:
        # Torque writes a line for each core, and PBS Pro one for each rank of NCPUS threads.
        threads = 1 if self._torque else count(variables.get("NCPUS", "")) or 1
        lines = Counter(node_name(host, self._torque) for host in host_file.split())
        return [(name, number * threads) for name, number in lines.items() if name]


def _only_forgotten(answer: Answer) -> bool:
    """qstat fails if any id is unknown, but still prints the others."""
    complaints = [line for line in answer.err.splitlines() if line.startswith("qstat")]
    return answer.code is not None and bool(complaints) and all(map(FORGOTTEN.search, complaints))


def _read_flavour(answer: Answer) -> str:
    text = f"{answer.out}\n{answer.err}"
    if "pbs_version" in text:
        return "pro"
    if re.search(r"^version: *\d", text, re.IGNORECASE | re.MULTILINE):
        return "torque"
    raise ProviderError(
        f"qstat --version names neither PBS Pro nor Torque: {answer.words}. "
        "Put PBS's commands on the account's PATH, or set flavour to pro or torque."
    )
