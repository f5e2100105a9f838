"""A resource's problem in words for all its users, who may not see its login and folders."""

import re

from scheduler.models import Resource

# Only what a group catches is repeated, so words that are not foreseen here give nothing away.
_CAUSES = {
    r"(an admin must correct its setting `queue`.*)": r"\1",
    r"(its scratch folder cannot be used.*)": r"\1",
    r"(its work folder cannot be written|a job cannot name its work folder)": r"\1",
    r"(one of its `setup` lines failed|a person must log in to it)": r"\1",
    r"no Python": "it has no Python that is new enough",
    r"the host key of": "its host key has changed or is unknown",
    r"the key file|its login|.*(refused the login|asks for more than a key)": (
        "its login does not work"
    ),
    r"\w+ failed: |scontrol |qstat |\w+'s answer": "its batch system cannot be read",
}


def plain_problem(resource: Resource) -> str:
    if not (resource.problem and resource.is_remote):
        return resource.problem
    found = ((re.match(pattern, resource.problem), words) for pattern, words in _CAUSES.items())
    cause = next((match.expand(words) for match, words in found if match), "it cannot be reached")
    return cause if cause == resource.problem else f"{cause} (an admin can see more)"
