"""The job script, and what qsub says to it."""

import math
import re

from providers.batch.clock import as_clock
from providers.batch.dialect import Answer, Request, Submission
from providers.kinds.gridengine.site import Site

# -notify warns with these signals. The exit status is all that tells qacct which one came.
WARNINGS = {"USR1": 138, "USR2": 140, "XCPU": 152}
# Only operators may raise -p. A job share ranks an account's own jobs.
PRIORITIES = {-1: "-p -100", 1: "-js 100", 2: "-js 1000"}

ACCEPTED = re.compile(
    r"^(?:Your job(?:-array)? )?([0-9]+)(?:\.[0-9:-]+)?(?: \(.*submitted)?$", re.M
)
NOT_REACHED = re.compile(r"connection refused|no route to host|unable to contact qmaster", re.I)
NO_ANSWER = re.compile(r"commlib|\bgdi\b|qmaster|timeout|timed out", re.I)
LIMIT = re.compile(r"jobs are allowed per|try again later|submission.* (disabled|blocked)", re.I)
REFUSED = re.compile(r"Unable to run job(?!: warning)|Unable to read script|^qsub: |^ERROR! ", re.M)
TRY_AGAIN = 25  # qsub's exit status for a limit


def script(request: Request, site: Site, start: str, log: str) -> str:
    options = [f"-N {request.name}", "-S /bin/bash", "-cwd", f"-o {log}", "-j y"]
    options += ["-r n", "-m n", "-notify"]
    # The check imagines an empty cluster with every queue up, but without load values.
    if not (request.memory_mb and site.memory_per == "load"):
        options.append("-w e")
    if (slots := sum(request.cores)) > 1:
        name = site.ranks if len(request.cores) > 1 else site.threads
        options.append(f"-pe {name.replace('{cores}', str(max(request.cores)))} {slots}")
    options += [f"-l {resource}" for resource in _resources(request, site)]
    if request.queue:
        options.append(f"-q {request.queue}")
    if request.account:
        options.append(f"-P {request.account}")
    if request.priority in PRIORITIES:
        options.append(PRIORITIES[request.priority])
    lines = [
        "#!/bin/bash",
        *(f"#$ {option}" for option in (*options, *request.directives) if option.strip()),
        *(f"trap 'exit {status}' {name}" for name, status in WARNINGS.items()),
        f"/bin/bash {start}",
    ]
    return "\n".join(lines) + "\n"


def _resources(request: Request, site: Site) -> list[str]:
    def each(amount: int, per: str) -> float:
        if per in ("slot", "whole"):
            return amount * len(request.cores) / sum(request.cores)
        return amount

    resources = []
    if request.wall_time:
        resources.append(f"h_rt={as_clock(request.wall_time)}")
    if request.memory_mb:
        resources.append(f"{site.memory}={math.ceil(each(request.memory_mb, site.memory_per))}M")
    if request.gpus:
        share = each(request.gpus, site.gpu_per)
        # Rounded down, or three slots' thirds would add up to more than the node's one GPU.
        share = math.ceil(share) if site.gpu_per == "whole" else math.floor(share * 1e5) / 1e5
        resources.append(f"{site.gpu}={share:.10g}")
    if request.exclusive:
        resources.append(f"{site.exclusive}=true")
    if request.use and not 0 < len(request.avoid) < len(request.use):
        resources.append(f"h={'|'.join(request.use)}")
    elif request.avoid:
        resources.append(f"h=!({'|'.join(request.avoid)})")
    return resources


def read(answer: Answer) -> Submission:
    said, words = f"{answer.out}\n{answer.err}", answer.words
    # With a warning, qsub can fail although the job was taken.
    taken = ACCEPTED.findall(answer.out if answer.code == 0 else "") or re.findall(
        r"Your job ([0-9]+) \(.*has been submitted", said
    )
    if taken:
        return Submission("accepted", taken[-1])
    if not answer.code:
        return Submission("unclear", words=words)
    if answer.code == TRY_AGAIN or LIMIT.search(said):
        return Submission("later", words=words)
    if NO_ANSWER.search(said):
        unsent = NOT_REACHED.search(said) and "failed receiving" not in said
        return Submission("later" if unsent else "unclear", words=words)
    if not REFUSED.search(said):
        return Submission("unclear", words=words)
    if "unknown queue" in said:
        return Submission("refused", words=words, about="queue")
    return Submission("refused", words=words, about="account" if "project" in said else "")
