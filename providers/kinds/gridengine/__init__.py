"""Grid Engine: Son of Grid Engine, Univa and Altair Grid Engine, and their relatives."""

import re
from collections.abc import Mapping, Sequence

from providers.batch.dialect import Answer, Dialect, Request, Run, Submission, output
from providers.batch.settings import BatchSettings
from providers.found import FoundJob, Inspection
from providers.interface import ProviderError
from providers.kinds.gridengine import jobs, nodes, submission
from providers.kinds.gridengine.site import GridEngineSettings, Site, discover

NO_HISTORY = re.compile(r"not found|no jobs running since|no such file|permission denied", re.I)


class GridEngine(Dialect):
    settings_type = GridEngineSettings
    environment = {"SGE_LONG_QNAMES": "255"}  # or qstat may cut queue@host at 30 letters
    variables = (
        *("SGE_*", "JOB_ID", "JOB_NAME", "QUEUE", "PE", "PE_HOSTFILE"),
        *("NSLOTS", "NHOSTS", "NQUEUES", "ARC", "HOSTNAME"),
    )
    core_counts = ("NSLOTS",)
    host_file = "PE_HOSTFILE"
    settings: GridEngineSettings

    def __init__(self, settings: BatchSettings, user: str, flavour: str = "") -> None:
        super().__init__(GridEngineSettings.model_validate(dict(settings)), user, flavour)

    def script(self, request: Request, start: str, log: str) -> str:
        return submission.script(request, Site.recall(self.flavour, self.settings), start, log)

    def submit_command(self, script: str) -> Sequence[str]:
        # A site's sge_request file can change these defaults.
        return ["qsub", "-terse", "-b", "n", "-sync", "n", script]

    def read_submission(self, answer: Answer) -> Submission:
        return submission.read(answer)

    def cancel_command(self, ids: Sequence[str]) -> Sequence[str]:
        return ["qdel", *ids]

    def jobs(self, run: Run, everyone: bool = False) -> list[FoundJob]:
        owner = "*" if everyone else self.user
        found = jobs.read_listing(output(run, ["qstat", "-xml", "-r", "-g", "t", "-u", owner]))
        if parked := jobs.parked(found):
            return jobs.with_errors(found, run(["qstat", "-j", ",".join(parked)]).out)
        return found

    def past_jobs(self, run: Run, ids: Sequence[str], days: int) -> list[FoundJob]:
        if not ids:
            return []
        # qacct takes one id, or lists all. The window keeps out old jobs that had the same id.
        only = [ids[0].partition(".")[0]] if len(ids) == 1 else []
        answer = run(["qacct", "-o", self.user, "-d", str(max(days, 1)), "-j", *only])
        if answer.code is None or (answer.code and not NO_HISTORY.search(answer.words)):
            raise ProviderError(f"qacct failed: {answer.words}")
        return [job for job in jobs.read_accounting(answer.out) if job.id in ids]

    def inspect(self, run: Run) -> Inspection:
        hosts = output(run, ["qhost", "-xml", "-q", "-F"])
        # Some sites keep qconf from users. The nodes are known without it.
        names = run(["qconf", "-spl"])
        environments = _show(run, "-sp", names.out.split() if names.code == 0 else [])
        site = discover(self.settings, _qconf(run, "-sc"), environments)
        # qhost tells only how many GPUs are free.
        capacities = _show(run, "-se", nodes.having(hosts, site.gpu))
        return Inspection(
            nodes.read_hosts(hosts, capacities, site),
            queues=nodes.read_queues(_qconf(run, "-sq", "*"), hosts),
            flavour=site.flavour,
        )

    def allocation(self, variables: Mapping[str, str], host_file: str) -> list[tuple[str, int]]:
        cores: dict[str, int] = {}
        # A host has a line for each of its queues that the job got.
        for host, slots in re.findall(r"^(\S+)[ \t]+([0-9]{1,9})\b", host_file, re.M):
            cores[host] = cores.get(host, 0) + int(slots)
        if not cores and "PE_HOSTFILE" not in variables and variables.get("HOSTNAME"):
            return [(variables["HOSTNAME"], 1)]
        return list(cores.items())


def _qconf(run: Run, *options: str) -> str:
    answer = run(["qconf", *options])
    if answer.code is None or submission.NO_ANSWER.search(answer.err):
        raise ProviderError(f"qconf failed: {answer.words}")
    return answer.out


def _show(run: Run, option: str, names: Sequence[str]) -> str:
    return _qconf(run, *(word for name in names for word in (option, name))) if names else ""
