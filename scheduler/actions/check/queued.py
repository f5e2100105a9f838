"""Runs probes in a job of a batch system."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress

from providers.batch.dialect import Request
from providers.batch.jobs import JobOrder, JobView, QueueReport
from providers.batch.provider import Batch
from providers.found import FoundJob
from providers.interface import ProviderError, Report
from providers.runner.protocol import Offer
from providers.shell import NO_PYTHON
from scheduler.actions.check.findings import excerpt
from scheduler.actions.check.probes import RANKS, Probe
from scheduler.actions.check.trial import LEAVE_SECONDS, GivenUp, Trial
from scheduler.actions.check.visit import Visit
from scheduler.actions.inspect import is_removed

WALL_TIME = 300.0
_SETTINGS = "Correct its settings `queue`, `account` or `directives`."


class Status:
    """The account's jobs, asked for no more often than the resource allows."""

    def __init__(self, provider: Batch) -> None:
        self.provider, self.asked_at = provider, time.monotonic()  # by the survey

    @property
    def due_in(self) -> float:
        return max(self.asked_at + self.provider.settings.poll_seconds - time.monotonic(), 0)

    def named(self, name: str) -> list[FoundJob]:
        time.sleep(self.due_in)
        self.asked_at = time.monotonic()
        return [job for job in self.provider.jobs() if job.name == name]


class QueuedTrial(Trial):
    provider: Batch

    def __init__(self, visit: Visit, probes: Sequence[Probe], status: Status, wait: float) -> None:
        """The probes agree on their nodes, and on whether they are spread."""
        super().__init__(visit, probes)
        self.status, self.wait = status, wait
        self.nodes, self.spread = probes[0].nodes, probes[0].spread
        self.job = f"check{secrets.token_hex(5)}"
        self.view, self.listed = JobView(), FoundJob("", self.job, "unknown")
        self.missing_since: float | None = None

    def start(self, offers: Sequence[Offer]) -> None:
        idle = LEAVE_SECONDS if self.provider.settings.scratch and not self.spread else 0
        request = self._request()
        self.size["cores"] = 1 if self.spread else request.cores[0]
        self.provider.submit([JobOrder(request, self.size, offers, idle, self.spread)])

    def _request(self) -> Request:
        resource, settings = self.visit.resource, self.provider.settings
        queue = settings.queue or resource.default_queue
        nodes = [node for node in resource.nodes.all() if not is_removed(node)]
        allowed = [n for n in nodes if n.enabled and (not self.nodes or n.name in self.nodes)]
        usable = [n for n in allowed if not (queue and n.queues) or queue in n.queues]
        if not usable:
            where = f" in the queue {queue}" if queue else ""
            raise GivenUp(None, f"Not tested: none of its nodes is enabled{where}.")
        avoid = [*(n.name for n in nodes if n not in allowed), *resource.other_nodes]
        cores = min(RANKS, max(node.cores for node in usable))
        return Request(
            self.job,
            [cores],
            ranks=True,
            wall_time=min(WALL_TIME, resource.queues.get(queue) or WALL_TIME),
            queue=settings.queue,
            account=settings.account,
            use=[node.name for node in allowed] if avoid else [],
            avoid=avoid,
            pins=[node.name for node in usable if node.state != "down" and node.cores >= cores],
            directives=settings.directives,
        )

    def follow(self, report: Report) -> None:
        assert isinstance(report, QueueReport)
        view, now = report.jobs.get(self.job, self.view), time.monotonic()
        if view.started and not self.view.started:
            self.began = now
        self.view, sent = view, view.submission
        if sent and sent.verdict == "refused":
            cure = f"Correct its setting `{sent.about}`." if sent.about else _SETTINGS
            raise GivenUp(False, f"The job was refused: {sent.words}. {cure}")
        if sent and sent.verdict == "later":
            raise GivenUp(None, f"Not tested: it takes no job now ({sent.words}).")
        late = not view.started and now - self.began >= self.wait
        # The folder was read after the last listing, so it shows all that the job did.
        if view.left or NO_PYTHON in view.log or self._is_over(late):
            raise GivenUp(False, self._why_it_ended())
        if late:
            why = self.listed.reason or self.listed.raw_state or (sent and sent.words)
            raise GivenUp(
                None,
                f"Not tested: the job had not started after {self.wait:g} s "
                f"({why or 'no reason is known yet'}). Check again later, or with a longer --wait.",
            )
        if view.started:
            super().follow(report)
        if not self.status.due_in:
            with suppress(ProviderError):  # silence is not an outcome
                self._look_in_the_queue()

    def _look_in_the_queue(self) -> None:
        found, sent = self.status.named(self.job), self.view.submission
        if not found and sent and sent.id and self.missing_since is None:
            found = self.provider.past_jobs([sent.id], 2)
        self.listed = found[0] if found else self.listed
        gone = not found or self.listed.state == "ended"
        self.missing_since = (self.missing_since or time.monotonic()) if gone else None

    def _is_over(self, late: bool) -> bool:
        if self.listed.fate not in (None, "succeeded"):
            return True
        if self.missing_since is None:
            return False
        twice = self.status.asked_at > self.missing_since
        overdue = time.monotonic() - self.missing_since >= self.provider.settings.grace_seconds
        return (twice or self.listed.state == "ended") and (late or overdue)

    def _why_it_ended(self) -> str:
        job, log, sent = self.listed, self.view.log, self.view.submission
        told = ", ".join(filter(None, [job.raw_state, job.reason])) or (sent and sent.words)
        stale = job.state in ("waiting", "running") and not job.fate
        state = f" ({told})" if told and not stale else ""
        if job.fate in ("refused", "held") and not self.view.started and not log.strip():
            return f"The job cannot start{state}. {_SETTINGS} The nodes must share its `workdir`."
        if self.view.started:
            return f"The job was cut short{state}. Its log says: {excerpt(log)}. Check again."
        cure = "The nodes must see the work folder under the same path: give a shared `workdir`."
        if NO_PYTHON in log:
            cure = "Name a Python that the nodes have in `python`, or load one in `setup`."
        said = f"Its log says: {excerpt(log)}." if log.strip() else "It wrote no log."
        return f"The job ended before our runner started{state}. {said} {cure}"

    def clear(self) -> str:
        super().clear()
        if not (self.pending or self.provider.settings.scratch):  # it leaves by itself
            any(self._view().left for _ in self.a_while())
        self.view = self._view()
        complaint = cancel(self.provider, self.status, self.job, self.view)
        if self.view.started and not self.view.left and self.missing_since is None:
            any(self._view().left for _ in self.a_while())
        gone = self.missing_since is not None or NO_PYTHON in self.view.log
        return "" if gone else complaint

    def _view(self) -> JobView:
        return self.provider.poll().jobs.get(self.job, JobView())


def cancel(provider: Batch, status: Status, name: str, view: JobView) -> str:
    """Gives what is left for a person to do."""
    sent = view.submission
    if view.left or not sent or sent.verdict in ("refused", "later"):
        return ""
    provider.seal([name])
    ids = [sent.id] if sent.id else [job.id for job in status.named(name)]
    complaint = provider.cancel_jobs(ids) if ids else ""
    return complaint and f"The job {name} may still be queued ({complaint}). Cancel it by hand."


def cancel_leftovers(provider: Batch, status: Status, queued: Sequence[FoundJob]) -> None:
    """Of a check that was killed. Their ids may be others' by now, so names count."""
    views = provider.poll().jobs
    for name in {job.name for job in queued if job.state != "ended"} & views.keys():
        cancel(provider, status, name, views[name])
