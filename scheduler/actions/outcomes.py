"""What an exit record and a package's checks mean, in a code and in plain words."""

from dataclasses import dataclass

from providers.runner.protocol import Record
from scheduler.catalog.results import Reading
from scheduler.models import Attempt, Outcome

CANCELLED = "Cancelled on request."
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
    "preempted": "It was stopped from outside on {resource}.",
    "disk_full": "The disk of {resource} was full.",
    "node_failure": "It could not be started on {resource}: {detail}.",
    "lost": "It was lost on {resource}, with no record of how it ended.",
    "outputs_lost": "Its folder on {resource} was removed before its outputs were stored.",
    "withdrawn": "",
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
    facts = {"resource": attempt.resource_name, "detail": "", **attempt.launch, **record}
    words = _WORDS.get(code, "{detail}").format_map(facts)
    if code in ("exit_code", "signal"):
        if reading.failure:
            words = f"{reading.failure} ({words})"
        elif last_error:
            words = f"{words} Its last message: {last_error}"
    return Verdict(outcome, code, words)
