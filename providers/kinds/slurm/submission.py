"""The script that sbatch is given, and what its answer means."""

import math
import re
from collections.abc import Iterator

from providers.batch.dialect import Answer, Request, Submission

# An ordinary account can only lower a priority, so urgent is 0 and the rest step back from it.
NICE_STEP = 10

# The job may have been taken, whatever else is said.
LOST = re.compile(r"timed out|(send|receive|shutdown) failure|zero bytes", re.IGNORECASE)
PASSING = re.compile(
    r"\(connect failure\)|MaxJobCount|failed: Resource temporarily unavailable|in standby mode"
    r"|partition not available|Partition in DOWN state|submissions disabled|Rate limit exceeded"
    r"|Required node not available|nodes are busy|ports are in use|usage threshold"
    r"|reservation not usable now|maintenance reservation|Licenses currently unavailable"
)
POLICY = "violates accounting/QOS policy"
LIMIT = re.compile(r"\b(?:QOS|Assoc)(?:Max|Min|Grp)\w+|\bMax\w+Per(?:Account|User)\b")
# At submission only counts and budgets depend on other jobs; a size is this job's alone.
SHARED_LIMIT = re.compile(r"Submit|Jobs|Grp\w*(Minutes|Wall)|RunMins")
QUEUE = re.compile(
    r"invalid partition|No partition specified|not permitted to use this partition", re.IGNORECASE
)
IMPOSSIBLE = re.compile(
    r"invalid|unrecognized option|requires an argument|is ambiguous|mutually exclusive"
    r"|configuration (is )?not available|can ?not be satisfied|than permitted|not in this partition"
    r"|Memory required by task|Access/permission denied|Access denied|dependency problem"
    r"|not supported|unsupported|too long"
    # A site's own submit filter gives its reason on a line above, and no error code.
    r"|error: .*\n.*failed: Unspecified error",
    re.IGNORECASE,
)


def job_script(request: Request, start: str, log: str) -> str:
    options = [*_options(request, log), *request.directives]
    lines = ["#!/bin/bash", *(f"#SBATCH {option}" for option in options), f"exec /bin/bash {start}"]
    return "\n".join(lines) + "\n"


def _options(request: Request, log: str) -> Iterator[str]:
    yield f"--job-name={request.name}"
    yield f"--output={log}"
    yield from ("--open-mode=append", "--no-requeue", "--mail-type=NONE")
    nodes, each = len(request.cores), request.cores[0]
    yield f"--nodes={nodes}"
    if len(set(request.cores)) > 1:  # Slurm has no way to be told the split: see `allocation`
        yield from (f"--ntasks={sum(request.cores)}", "--cpus-per-task=1")
    else:
        tasks, threads = (each, 1) if request.ranks else (1, each)
        yield f"--ntasks={nodes * tasks}"
        yield f"--ntasks-per-node={tasks}"
        yield f"--cpus-per-task={threads}"
    if request.memory_mb:
        yield f"--mem={request.memory_mb}M"
    if request.gpus:
        yield f"--gres=gpu:{request.gpus}"
    if request.wall_time is not None:
        yield f"--time={max(1, math.ceil(request.wall_time / 60))}"  # minutes; 0 means no limit
    if request.queue:
        yield f"--partition={request.queue}"
    if request.account:
        yield f"--account={request.account}"
    if request.priority < 2:
        yield f"--nice={(2 - request.priority) * NICE_STEP}"
    if request.exclusive:
        yield "--exclusive"
    if request.avoid:  # `use` needs no option: --nodelist would demand every node in it
        yield f"--exclude={','.join(request.avoid)}"


def verdict(answer: Answer) -> Submission:
    # The second form comes from sites' wrappers that drop --parsable. An id that was cut off
    # may lack digits, so it counts only with its line's end.
    ids = re.findall(
        r"^(?:Submitted batch job )?([0-9]+)(?:;\S+| on cluster \S+)?[ \r]*\n",
        answer.out + ("\n" if answer.code == 0 else ""),
        re.MULTILINE,
    )
    if len(set(ids)) == 1 and answer.code in (0, None):
        return Submission("accepted", id=ids[0], words=answer.words if answer.err.strip() else "")
    said, words = f"{answer.err}\n{answer.out}", answer.words
    # A negative code, or one above 128, is a signal: it may have come after the job was taken.
    if ids or answer.code is None or not (0 < answer.code < 128 or answer.code == 255):
        return Submission("unclear", words=words)
    if LOST.search(said):
        return Submission("unclear", words=words)
    if POLICY in said:
        # Old versions do not name the limit. Waiting is the guess that loses no task.
        never = any(not SHARED_LIMIT.search(limit) for limit in LIMIT.findall(said))
        return Submission("refused" if never else "later", words=words)
    if PASSING.search(said):
        return Submission("later", words=words)
    # Warnings and complaints about slurm.conf may stand above; the last failure is the answer.
    failure = said[said.rfind("submission failed") :] if "submission failed" in said else said
    if "Invalid account" in failure:
        return Submission("refused", words=words, about="account")
    if QUEUE.search(failure):
        return Submission("refused", words=words, about="queue")
    if IMPOSSIBLE.search(said if "Unspecified error" in failure else failure):
        return Submission("refused", words=words)
    return Submission("unclear", words=words)
