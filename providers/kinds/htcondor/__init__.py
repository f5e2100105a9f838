"""HTCondor, in the vanilla universe on a shared file system."""

import re
from collections.abc import Mapping, Sequence

from providers.batch.dialect import Answer, Dialect, Request, Run, Submission, output
from providers.batch.settings import BatchSettings
from providers.found import FoundJob, Inspection
from providers.interface import ProviderError
from providers.kinds.htcondor import ads, jobs, nodes, submission
from providers.kinds.htcondor.submission import HTCondorSettings

MOST_SCANNED = 50_000  # records of the history, which can take minutes to read to its end
NO_HISTORY = re.compile(
    r"no history|history.* not (defined|specified|configured)|not found|no such file"
    r"|permission denied",
    re.I,
)


class HTCondor(Dialect):
    settings_type = HTCondorSettings
    # The schedd knows best whose jobs are ours: it may map the login to another owner.
    environment = {"_CONDOR_CONDOR_Q_ONLY_MY_JOBS": "true"}
    variables = ("_CONDOR_*", "BATCH_SYSTEM")
    host_file = "_CONDOR_MACHINE_AD"
    spans_nodes = False
    settings: HTCondorSettings

    def __init__(self, settings: BatchSettings, user: str, flavour: str = "") -> None:
        super().__init__(HTCondorSettings.model_validate(dict(settings)), user, flavour)

    def script(self, request: Request, start: str, log: str) -> str:
        return submission.description(request, self.settings, start, log)

    def submit_command(self, script: str) -> Sequence[str]:
        return ["condor_submit", "-terse", script]

    def read_submission(self, answer: Answer) -> Submission:
        return submission.read(answer)

    def cancel_command(self, ids: Sequence[str]) -> Sequence[str]:
        return ["condor_rm", *ids]

    def jobs(self, run: Run, everyone: bool = False) -> list[FoundJob]:
        argv = ["condor_q", *(["-allusers"] if everyone else []), *ads.options(jobs.ATTRIBUTES)]
        answer = run(argv)
        # No jobs is no output, so a complaint must not pass for an empty queue.
        if answer.code != 0 or re.search(r"Failed to fetch|^Error", answer.err, re.M | re.I):
            # Pages of general advice follow the error, so its beginning is what counts.
            words = " ".join(answer.err.split())[:300] or answer.words
            raise ProviderError(f"condor_q failed: {words}")
        return jobs.read(ads.read(answer.out), past=False)

    def past_jobs(self, run: Run, ids: Sequence[str], days: int) -> list[FoundJob]:
        known = [id for id in dict.fromkeys(ids) if re.fullmatch(r"[0-9]+\.[0-9]+", id)]
        if not known:
            return []
        wanted = ",".join(f'"{id}"' for id in known)
        # The newest come first, so the scan ends at the last job found or at the window's edge.
        argv = [
            *("condor_history", "-limit", str(len(known)), "-scanlimit", str(MOST_SCANNED)),
            *("-since", f"EnteredCurrentStatus < time() - {max(days, 1) * 86400}"),
            *("-constraint", f'member(strcat(ClusterId, ".", ProcId), {{{wanted}}})'),
            *ads.options(jobs.ATTRIBUTES),
        ]
        answer = run(argv)
        if answer.code and NO_HISTORY.search(answer.words):
            return []
        if answer.code != 0:
            raise ProviderError(f"condor_history failed: {answer.words}")
        return jobs.read(ads.read(answer.out), past=True)[::-1]

    def inspect(self, run: Run) -> Inspection:
        # Features are attributes of any name, so whole ads are needed: but only one a machine.
        slots = ads.read(output(run, ["condor_status", *ads.options(nodes.ATTRIBUTES)]))
        first = run(["condor_status", "-json", "-constraint", nodes.FIRST_SLOTS])
        return Inspection(nodes.read(slots, ads.read(first.out) if first.code == 0 else []))

    def allocation(self, variables: Mapping[str, str], host_file: str) -> list[tuple[str, int]]:
        machine = re.search(r'^Machine = "([^"\n]+)"', host_file, re.M | re.I)
        cores = re.search(r"^Cpus = ([0-9]{1,9})", host_file, re.M | re.I)
        return [(machine[1], int(cores[1]))] if machine and cores else []
