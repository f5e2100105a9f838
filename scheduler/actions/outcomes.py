"""What an exit record and a package's checks mean, in a code and in plain words."""

from dataclasses import dataclass

from providers.runner.protocol import Record
from providers.shell import SETUP_FAILED
from scheduler.catalog.results import Reading
from scheduler.models import Attempt, Outcome

CANCELLED = "Cancelled on request."
_CODES = {"job_memory": "out_of_memory", "made_room": "preempted"}
_WORDS = {
    "exit_code": "The program ended with exit code {exit_code}.",
    "signal": "The program was killed by the signal {detail}.",
    "missing_program": "The program {detail} was not found on {resource}, or its interpreter was "
    "not. Ask an admin to check the installation.",
    "cannot_start": "The program could not start on {resource}: {detail}.",
    "wall_time": "It reached its wall time of {wall_time:g} s.",
    "out_of_memory": "Out of memory: it used more than its limit of {memory_mb} MB. "
    "Ask for more with memory_mb.",
    "machine_out_of_memory": "Out of memory: {resource} ran short, and its system killed one of "
    "the task's processes at {peak_mb} MB. Reserve enough with memory_mb.",
    "job_memory": "Out of memory: {resource} killed one of its processes at its job's limit. "
    "Ask for more with memory_mb.",
    "preempted": "It was stopped from outside on {resource}.",
    "made_room": "It was preempted on {resource}, to make room for an urgent task.",
    "disk_full": "The disk of {resource} was full.",
    "node_failure": "It could not be started on {resource}: {detail}.",
    "bad_scratch": "The scratch folder on its node of {resource} cannot be used ({detail}). "
    "Ask an admin to correct the resource's setting `scratch`.",
    "lost": "It was lost on {resource}, with no record of how it ended.",
    "outputs_lost": "Its folder on {resource} was removed before its outputs were stored.",
    "withdrawn": "",
    # A batch system's verdicts on a job. Their detail is the job and the system's own words.
    "job_wall_time": "It reached the wall time of its job on {resource} ({detail}). "
    "Ask for more with wall_time.",
    "job_out_of_memory": "Out of memory: {resource} ended its job ({detail}). "
    "Ask for more with memory_mb.",
    "job_preempted": "It was preempted on {resource} ({detail}).",
    "job_node_failure": "Its job failed on {resource}, through no fault of its own ({detail}).",
    "job_held": "Its job was held by {resource}, and has been removed ({detail}).",
    "cancelled_outside": "Its job on {resource} was cancelled from outside ({detail}).",
    "job_refused": "{resource} can never run its job ({detail}). Submit it with other cores, "
    "nodes, memory_mb, wall_time or options, or ask an admin.",
    "job_lost": "It was lost on {resource}, with no record of how it ended ({detail}).",
    "pilot_ended": "The pilot job that it shared on {resource} ended first ({detail}). "
    "It gets a job of its own.",
    "cancelled": CANCELLED,
}


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    code: str = ""
    reason: str = ""


def judge(attempt: Attempt, record: Record, reading: Reading, last_error: str) -> Verdict:
    """Success needs a zero exit record and the package's own checks."""
    outcome, code = Outcome(record["outcome"]), record.get("code", "")
    if outcome == Outcome.SUCCEEDED:
        if found := reading.failure or reading.absence:
            return Verdict(Outcome.FAILED, "check_failed", found)
        return Verdict(outcome)
    blanks = {"detail": "", "peak_mb": "an unknown number of"}
    facts = {"resource": attempt.resource_name, **blanks, **attempt.launch, **record}
    before, _, last_error = last_error.rpartition("\n")
    if last_error == SETUP_FAILED:
        said = " ".join(before.split())[-400:] or "it gave no reason"
        words = f"A set-up line of its installation on {attempt.resource_name} failed: {said}"
        return Verdict(outcome, "setup_failed", f"{words.rstrip('.')}. Ask an admin to mend it.")
    # MPI frames its messages in lines of dashes.
    lines = [line for line in (*before.split("\n"), last_error) if any(map(str.isalnum, line))]
    last_error = lines[-1].strip() if lines else ""
    words = _WORDS.get(code, "{detail}").format_map(facts)
    if code in ("exit_code", "signal"):
        if reading.failure:
            words = f"{reading.failure} ({words})"
        elif last_error:
            words = f"{words} Its last message: {last_error[-300:]}"
    return Verdict(outcome, _CODES.get(code) or code.removeprefix("job_"), words)
