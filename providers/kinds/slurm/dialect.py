"""Slurm's commands. None needs --json, which came late and differs between versions."""

import re
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache

from providers.batch.dialect import Answer, Dialect, Request, Run, Submission, output
from providers.found import FoundJob, Inspection
from providers.interface import ProviderError
from providers.kinds.slurm.hostlist import expand
from providers.kinds.slurm.jobs import ID, SACCT_FORMAT, read_history, read_queue, squeue_format
from providers.kinds.slurm.nodes import Partition, read_nodes, read_partitions, read_racks
from providers.kinds.slurm.settings import SlurmSettings
from providers.kinds.slurm.submission import job_script, verdict

# A profile's SBATCH_* overrule a script, and its SQUEUE_* and SCANCEL_* hide jobs. They have to be
# unset, as an empty one is a filter that nothing passes.
CLEAN = (
    "unset ${!SBATCH_@} ${!SQUEUE_@} ${!SCANCEL_@} ${!SACCT_@} ${!SCONTROL_@}; "
    # As variables these need no particular version, and outside a federation they do nothing.
    'SQUEUE_FEDERATION=1 SACCT_FEDERATION=1 exec "$@"'
)


class Slurm(Dialect):
    settings_type = SlurmSettings
    environment = {"SLURM_TIME_FORMAT": "standard", "SLURM_BITSTR_LEN": "0"}
    # Not SLURM_*: SLURM_JWT is a login, and SLURM_EXPORT_ENV would rob ranks of their variables.
    variables = (
        "SLURM_JOB_*",
        "SLURM_JOBID",
        "SLURM_CONF",
        "SLURM_CONF_SERVER",
        "SLURM_CLUSTER_NAME",
        "SLURM_NODELIST",
        "SLURM_NODE_ALIASES",
        "SLURM_NODEID",
        "SLURM_NNODES",
        "SLURM_NPROCS",
        "SLURM_NTASKS*",
        "SLURM_TASKS_PER_NODE",
        "SLURM_CPUS_*",
        "SLURM_MEM_PER_*",
        "SLURM_GPUS*",
        "SLURM_TRES_PER_TASK",
        "SLURM_THREADS_PER_CORE",
        "SLURM_MPI_TYPE",
        "SLURM_NETWORK",
        "SLURM_TMPDIR",
        "SLURM_TOPOLOGY_*",
        "SLURMD_NODENAME",
        "CUDA_VISIBLE_DEVICES",
        "ROCR_VISIBLE_DEVICES",
        "GPU_DEVICE_ORDINAL",
        "ZE_AFFINITY_MASK",
    )
    knows_all_nodes = True
    core_counts = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE")

    def script(self, request: Request, start: str, log: str) -> str:
        return job_script(request, start, log)

    def submit_command(self, script: str) -> Sequence[str]:
        return self._command(["sbatch", "--parsable", script])

    def read_submission(self, answer: Answer) -> Submission:
        return verdict(answer)

    def cancel_command(self, ids: Sequence[str]) -> Sequence[str]:
        # A malformed id would stop scancel before it began. An array's "%4" is no part of its id.
        usable = [re.sub(r"%\d+", "", id) for id in ids if ID.fullmatch(id)]
        return self._command(["scancel", "--quiet", *usable])

    def jobs(self, run: Run, everyone: bool = False) -> list[FoundJob]:
        mark = secrets.token_hex(6)
        argv = ["squeue", "--noheader", "--all", "--states=all", f"--format={squeue_format(mark)}"]
        answer = run(self._command(argv if everyone else [*argv, f"--user={self.user}"]))
        # While the site's directory of users is down, squeue lists nothing and succeeds.
        if answer.code != 0 or re.search(r"Invalid user|slurm_load_\w+ error", answer.err):
            raise ProviderError(f"squeue failed: {answer.words}")

        @cache
        def partitions() -> Mapping[str, Partition]:
            try:
                return read_partitions(self._show(run, "partition"))
            except ProviderError:
                return {}  # the job waits on, and the next pass asks again

        return read_queue(answer.out, mark, self.user, partitions)

    def past_jobs(self, run: Run, ids: Sequence[str], days: int) -> list[FoundJob]:
        wanted = [id for id in ids if ID.fullmatch(id) and "[" not in id]
        if not wanted:
            return []
        # Old versions do not know "now-3days". The extra day covers a clock that differs.
        since = datetime.now(UTC) - timedelta(days=days + 1)
        mark = f"|{secrets.token_hex(6)}|"
        argv = ["sacct", "--noheader", "--parsable2", "--allocations", f"--delimiter={mark}"]
        argv += [f"--starttime={since:%Y-%m-%d}", f"--jobs={','.join(wanted)}"]
        answer = run(self._command([*argv, f"--format={SACCT_FORMAT}"]))
        # Some sites remove sacct (127), or keep it from their users (126).
        if answer.code in (126, 127) or "storage is disabled" in answer.err + answer.out:
            return []
        if answer.code != 0:
            raise ProviderError(f"sacct failed: {answer.words}")
        return [job for job in read_history(answer.out, mark) if job.id in wanted]

    def inspect(self, run: Run) -> Inspection:
        listing = self._show(run, "node")
        partitions = read_partitions(self._show(run, "partition"))
        topology = run(self._command(["scontrol", "show", "topology"]))  # most sites have none
        nodes = read_nodes(listing, read_racks(topology.out if topology.code == 0 else ""))
        if not nodes:
            raise ProviderError(f"scontrol lists no nodes: {Answer(0, listing).words}")
        return Inspection(
            nodes,
            queues={name: partition.wall_time for name, partition in partitions.items()},
            default_queue=next((name for name, one in partitions.items() if one.default), ""),
        )

    def allocation(self, variables: Mapping[str, str], host_file: str) -> list[tuple[str, int]]:
        names = expand(variables.get("SLURM_JOB_NODELIST", ""))
        cores: list[int] = []
        for group in variables.get("SLURM_JOB_CPUS_PER_NODE", "").split(","):
            match = re.fullmatch(r"([0-9]{1,6})(?:\(x([0-9]{1,6})\))?", group)
            if not match or len(cores) > len(names):
                return []
            cores += [int(match[1])] * int(match[2] or 1)
        if len(cores) != len(names):
            return []
        here = variables.get("SLURMD_NODENAME")  # the script need not run on the first in the list
        return sorted(zip(names, cores, strict=True), key=lambda node: node[0] != here)

    def _command(self, argv: Sequence[str]) -> list[str]:
        cluster = self.settings.cluster if isinstance(self.settings, SlurmSettings) else ""
        where = [f"--clusters={cluster}"] if cluster else []
        return ["/bin/bash", "--norc", "-c", CLEAN, "slurm", argv[0], *where, *argv[1:]]

    def _show(self, run: Run, what: str) -> str:
        argv = ["scontrol", "--all", "--oneliner", "show", what]
        return output(lambda plain: run(self._command(plain)), argv)
