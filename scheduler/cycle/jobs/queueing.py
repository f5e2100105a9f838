"""A cluster's part of a drive pass: between its jobs and the attempts that they carry."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from providers.batch.jobs import JobOrder, QueueReport
from providers.batch.provider import Batch
from providers.interface import ProviderError, Report
from providers.runner.protocol import Offer
from scheduler.cycle.jobs.fates import standing
from scheduler.cycle.jobs.follow import Follower
from scheduler.cycle.jobs.status import Listing
from scheduler.models import Allocation, Attempt, Job, JobState, Resource, State, Task
from scheduler.models.rows import insert_rows, update_rows
from scheduler.planning.placement import UNKNOWN_MEMORY_MB

KEPT_SECONDS = 5.0  # a job's folder, after its runner: the job itself has yet to end


class Queueing:
    """`read` and `prepare` belong inside one `writing`; the rest comes after its commit."""

    def __init__(
        self,
        resource: Resource,
        provider: Batch,
        report: QueueReport,
        listing: Listing | None,
        now: datetime,
    ) -> None:
        self.resource, self.provider, self.report, self.now = resource, provider, report, now
        self.follower = Follower(resource, provider.settings, report, listing, now)
        self.orders = self.follower.orders
        self.jobs: dict[int, Job] = {}
        self.in_pilots: set[str] = set()  # attempts whose runners read on
        self.untouched: set[str] = set()  # attempts that only their jobs' fates can move

    @property
    def has_news(self) -> bool:
        return bool(self.follower.changed or self.orders.submit or self.orders.seal)

    def read(self) -> Report:
        """Follow the jobs, and tell of their attempts as one runner would."""
        active = Attempt.objects.active().filter(resource=self.resource)
        rows = list(active.values_list("job", "name", "stop"))
        self.jobs = {
            job.pk: job for job in self.follower.run({j for j, _, stop in rows if not stop})
        }
        self.jobs |= Job.objects.in_bulk({job for job, _, _ in rows} - self.jobs.keys())
        # A pilot also holds attempts that have ended here, and are to be released.
        views = [
            self.report.jobs.get(j.name) for j in self.jobs.values() if j.pilot and not j.closed_at
        ]
        pilots = [view for view in views if view and not view.left]
        self.in_pilots = {name for view in pilots for name in view.attempts}
        names = {name for _, name, _ in rows}
        waiting = {name for view in pilots for name in view.waiting if name not in names}
        running = {k: v for view in pilots for k, v in view.running.items() if k not in names}
        ended = {k: v for view in pilots for k, v in view.ended.items() if k not in names}
        for job_id, name, stop in rows:
            job = self.jobs[job_id]
            where, record = standing(
                job, self.report.jobs.get(job.name), name, stop, self.report.now
            )
            if where in ("running", "ended"):
                (running if where == "running" else ended)[name] = record
            elif where == "waiting":
                waiting.add(name)
            elif where == "in_job" or not (job.pilot or stop or self._may_submit(job)):
                self.untouched.add(name)
        self._note_nodes()
        self._say_why()
        report = self.report
        return Report(
            report.journal, report.now, report.problem, frozenset(waiting), running, ended
        )

    def _may_submit(self, job: Job) -> bool:
        put_off_at, pause = self.resource.put_off_at, self.provider.settings.poll_seconds
        rested = put_off_at is None or not 0 <= (self.now - put_off_at).total_seconds() < pause
        return rested and not (job.sent_at or job.stop_at or job.name in self.report.jobs)

    def _note_nodes(self) -> None:
        """The batch system chose the nodes; the plan only gave their shape."""
        begun = {job.pk: job for job in self.follower.begun if not job.pilot}
        attempts = list(Attempt.objects.filter(job__in=begun)) if begun else []
        for attempt in attempts:
            job, launch = begun[attempt.job_id or 0], attempt.launch
            nodes = self.report.jobs[job.name].nodes
            if len(nodes) <= 1 and len(launch["holds"]) == 1:
                launch["holds"][0]["node"] = job.nodes[0]
            elif nodes:
                exclusive, asked = job.asked.exclusive, job.asked
                launch["holds"] = [
                    {"node": node, "cores": cores, "memory_mb": asked.memory_mb, "gpus": asked.gpus}
                    for node, cores in nodes
                ]
                if not (exclusive and len(nodes) == len(launch["cores"])):
                    launch["cores"] = [cores for _, cores in nodes]
        if attempts:
            update_rows(attempts, ["launch"])
            Allocation.objects.filter(attempt__in=attempts).delete()
            insert_rows(row for attempt in attempts for row in attempt.new_allocations())

    def _say_why(self) -> None:
        for job in self.follower.changed:
            if not (job.pilot or job.running_since or job.closed_at or job.stop_at):
                code, words = _why_waiting(job)
                tasks = Task.objects.filter(attempts__job=job, state=State.SCHEDULED)
                tasks.exclude(reason_code="cancelling").update(reason_code=code, reason=words)

    def prepare(self, launching: Sequence[Attempt], problem: str) -> None:
        """Store each new job's script before it is sent."""
        own = {attempt.job_id for attempt in launching}
        for job in self.jobs.values():
            due = job.pk in own if not job.pilot else not problem
            if due and not job.closed_at and self._may_submit(job):
                self._write_script(job)
        update_rows(self.orders.submit, ["sent_at", "script"])
        over = Job.objects.filter(
            ours=True,
            name__in=self.report.jobs,
            closed_at__lt=self.now - timedelta(seconds=KEPT_SECONDS),
        )
        in_use = Attempt.objects.open().filter(resource=self.resource)
        if names := set(over.values_list("name", flat=True)):
            names -= set(in_use.filter(job__name__in=names).values_list("job__name", flat=True))
            self.orders.remove += names

    def _write_script(self, job: Job) -> None:
        try:
            job.script, job.sent_at = self.provider.script(self._order(job, [])), self.now
        except ProviderError as error:  # it must not hold up the others
            job.fate, job.reason, job.stop_at = "refused", str(error), self.now
            job.save(update_fields=["fate", "reason", "stop_at"])
        else:
            self.orders.submit.append(job)

    def _order(self, job: Job, offers: Sequence[Offer]) -> JobOrder:
        idle = self.provider.settings.packing.idle_seconds if job.pilot else 0
        size: Any = {**job.size, "memory_mb": job.size["memory_mb"] or UNKNOWN_MEMORY_MB}
        return JobOrder(job.asked, size, offers, None if job.kept else idle, job.spread)

    def send_first(self) -> None:
        """What frees room goes first: all else writes to a disk that may be full."""
        provider, orders = self.provider, self.orders
        if orders.remove:
            provider.remove(orders.remove)
        try:
            if orders.seal:
                provider.seal(orders.seal)
        finally:
            if orders.cancel:
                provider.cancel_jobs(orders.cancel)
        provider.limit({job: s for job, s in orders.limit.items() if job in self.report.jobs})

    def launch(self, offers: Sequence[Offer]) -> None:
        by_job: dict[str, list[Offer]] = defaultdict(list)
        for offer in offers:
            by_job[offer["job"]].append(offer)
        pilots = {job.name for job in self.jobs.values() if job.pilot}
        self.provider.launch([offer for offer in offers if offer["job"] in pilots], [])
        self.provider.submit([self._order(job, by_job[job.name]) for job in self.orders.submit])


def _why_waiting(job: Job) -> tuple[str, str]:
    where, said = job.resource_name, ", ".join(filter(None, [job.raw_state, job.reason]))
    said = said and f" ({said.rstrip('.')})"
    if job.state != JobState.PLANNED:
        return "remote_queue", f"Waiting in the queue of {where} as job {job.native_id}{said}."
    if job.sent_at:
        return "submitting", f"{where} gave no clear answer{said}, so its job is being looked for."
    return "submit_limit", f"Waiting for {where} to take jobs again{said}."
