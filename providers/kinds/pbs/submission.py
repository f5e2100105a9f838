"""What qsub's answer means."""

import re
from typing import Literal

from providers.batch.dialect import Answer, Submission

JOB_ID = re.compile(r"^\d+(?:\[\])?(?:\.[\w.@-]+)?$", re.MULTILINE | re.ASCII)
HOOK_REFUSED = 15136 % 256  # PBS Pro's qsub exits with the server's error number

# Torque's qsub sends the job again after a time-out, so its last error is not the whole story.
SENT_AGAIN = re.compile("timed out. Trying again")
LATER = re.compile(
    "cannot connect to server|Server shutting down|No free connections"
    "|Queue is not enabled|Queue is currently not available"
    "|Maximum number of jobs already in|would exceed .*limit|jobs.* exceeds the queue limit"
)
ABOUT_QUEUE = re.compile(
    "Unknown queue|Access to queue is denied|No default queue|illegally formed destination"
    "|Queue does not allow|rejected by all possible destinations"
)
ABOUT_ACCOUNT = re.compile(r"\b(account|project)\b", re.IGNORECASE)
REFUSED = re.compile(
    "Invalid Account|violates queue and/or server|exceeds queue resource limits"
    "|Resource limit exceeds allowable|[Cc]annot locate feasible nodes"
    "|Unknown resource|Unknown node|Illegal attribute or resource value|Undefined attribute"
    "|Resource invalid in|annot be used with|duplicated resource|specification error"
    r"|illegal -\w value|directive error|[Uu]sage: qsub|Invalid Job Dependency"
    "|Bad [UG]ID for job|Unauthorized Request|Access from host not allowed"
    "|administratively rejected|submit filter returned an error"
)


def read_submission(answer: Answer, torque: bool) -> Submission:
    ids = JOB_ID.findall(answer.out)
    if answer.code == 0 and ids:
        return Submission("accepted", ids[-1])
    text = f"{answer.err}\n{answer.out}"
    if answer.code in (0, None) or SENT_AGAIN.search(text):
        return Submission("unclear", words=answer.words)
    if LATER.search(text):
        return Submission("later", words=answer.words)
    about: Literal["queue", "account", ""] = ""
    by_hook = not torque and answer.code == HOOK_REFUSED  # in words that the site chose
    if ABOUT_QUEUE.search(text):
        about = "queue"
    elif not by_hook and not REFUSED.search(text):
        return Submission("unclear", words=answer.words)
    elif ABOUT_ACCOUNT.search(text) and "Bad UID" not in text:
        about = "account"
    # A usage text follows the line that says what is wrong, and would crowd it out.
    complaint = Answer(answer.code, err=re.split("[Uu]sage: qsub", text)[0].strip() or text)
    return Submission("refused", words=complaint.words, about=about)
