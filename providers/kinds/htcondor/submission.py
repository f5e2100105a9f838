"""The submit description, and what condor_submit says to it."""

import math
import re

from pydantic import Field

from providers.batch.dialect import Answer, Request, Submission
from providers.batch.settings import BatchSettings

# Attributes that we add to a job.
WALL_TIME, QUEUE = "JobferryWallTime", "JobferryQueue"

# A transaction that was never committed left no job. One cut off in its commit may have.
LATER = re.compile(
    r"MAX_JOBS_(SUBMITTED|PER_OWNER)|Failed to connect to (local )?queue manager"
    r"|Can't find address of",
    re.I,
)
CUT_OFF = re.compile(r"timed? ?out|CEDAR|connection|socket", re.I)
REFUSED = re.compile(
    r"Submit.?requirement|on Line \d+|Parse error|invalid|not valid|Can't open|No such directory"
    r"|does not exist|is disabled|not allowed|not permitted|must (be|evaluate)|accounting.?group"
    r"|Failed to commit.*\s+ERROR: \S",  # the schedd gave a reason, so it was heard
    re.I,
)


class HTCondorSettings(BatchSettings):
    memory_per_core_mb: int = Field(
        1024,
        ge=0,
        description="The memory for each core of a job that asks for none. "
        "0: the pool's default, which is about 128 MB unless its admin has set one.",
    )
    queue_attribute: str = Field(
        "JobFlavour",
        pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,99}$",
        description="HTCondor has no queues: a queue's name is put in this attribute of the job.",
    )


def description(request: Request, settings: HTCondorSettings, start: str, log: str) -> str:
    cores = sum(request.cores)
    commands = {
        "universe": "vanilla",
        "executable": "/bin/bash",
        "arguments": start,
        "transfer_executable": "false",
        "should_transfer_files": "NO",
        "output": log,
        "error": log,
        "notification": "never",
        "batch_name": request.name,
        "request_cpus": str(cores),
        "request_memory": str(request.memory_mb or cores * settings.memory_per_core_mb or ""),
        "request_gpus": str(request.gpus or ""),
        "accounting_group": request.account,
        "priority": str(request.priority or ""),
    }
    # An evicted job goes back to the queue. It must not match a second time.
    requirements = ["MY.NumJobStarts =?= 0"]
    removals = []
    if request.exclusive:
        whole = f"max({{{cores}, int(TARGET.TotalCpus)}})"
        commands["request_cpus"] = f"ifThenElse(isUndefined(TARGET.TotalCpus), {cores}, {whole})"
        requirements.append("TARGET.Cpus >= TARGET.TotalCpus")
    if request.use:
        requirements.append(f'stringListIMember(TARGET.Machine, "{",".join(request.use)}")')
    elif request.avoid:
        requirements.append(f'!stringListIMember(TARGET.Machine, "{",".join(request.avoid)}")')
    if request.queue:
        commands[f"+{QUEUE}"] = commands[f"+{settings.queue_attribute}"] = f'"{request.queue}"'
    if request.wall_time:
        commands[f"+{WALL_TIME}"] = str(math.ceil(request.wall_time))
        # Both times are the submit host's. allowed_execute_duration is missing from 8.8 and 9.0.
        removals.append(f"JobStatus == 2 && time() - JobCurrentStartDate > {WALL_TIME}")
    lines = [f"{key} = {value}" for key, value in commands.items() if value]
    # A later line replaces an earlier one, so an admin's conditions are joined to ours.
    joined = {"requirements": (" && ", requirements), "periodic_remove": (" || ", removals)}
    for directive in request.directives:
        key, _, value = directive.partition("=")
        if key.strip().lower() in joined:
            joined[key.strip().lower()][1].append(value.strip())
        else:
            lines.append(directive)
    for key, (operator, parts) in joined.items():
        if parts:
            lines.append(f"{key} = {operator.join(f'({part})' for part in parts)}")
    return "\n".join([*lines, "queue", ""])


def read(answer: Answer) -> Submission:
    said, words = f"{answer.out}\n{answer.err}", answer.words
    if taken := re.search(r"^([0-9]+\.[0-9]+) - [0-9]+\.[0-9]+\s*$", answer.out, re.M):
        return Submission("accepted", taken[1]) if answer.code == 0 else _unclear(answer)
    if not answer.code:
        return _unclear(answer)
    if LATER.search(said):
        return Submission("later", words=words)
    if CUT_OFF.search(said) or not REFUSED.search(said):
        return _unclear(answer)
    about_group = re.search(r"accounting.?group|AcctGroup", said, re.I)
    return Submission("refused", words=words, about="account" if about_group else "")


def _unclear(answer: Answer) -> Submission:
    return Submission("unclear", words=answer.words)
