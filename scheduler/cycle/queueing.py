"""A cluster's part of a drive pass: between its jobs and the attempts that they carry."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from providers.batch.jobs import JobOrder, JobView, QueueReport
from providers.batch.provider import Batch
from providers.interface import Report
from providers.runner.protocol import Offer, Record
from scheduler.cycle.fates import final_record, in_doubt
from scheduler.cycle.follow import Follower
from scheduler.cycle.status import Listing
from scheduler.models import Allocation, Attempt, Job, JobState, Resource, State, Task
from scheduler.models.attempts import Stop
from scheduler.models.rows import insert_rows, update_rows

KEPT_FOR = timedelta(seconds=5)  # a job's folder, after its runner: the job itself has yet to end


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
        waiting: set[str] = set()
        running: dict[str, Record] = {}
        ended: dict[str, Record] = {}
        for job in self.jobs.values():
            view = self.report.jobs.get(job.name)
            if view and job.pilot and not (job.closed_at or view.left):
                self.in_pilots.update(view.attempts)
                waiting.update(view.waiting)
                running.update(view.running)
                ended.update(view.ended)
        for job_id, name, stop in rows:
            job = self.jobs[job_id]
            where, record = self._place(job, self.report.jobs.get(job.name), name, stop)
            running.pop(name, None), ended.pop(name, None)
            if where == "untouched":
                self.untouched.add(name)
            elif where != "absent":
                (running if where == "running" else ended)[name] = record
        self._note_nodes()
        self._say_why()
        report = self.report
        waiting -= self.untouched | ended.keys()
        return Report(
            report.journal, report.now, report.problem, frozenset(waiting), running, ended
        )

    def _place(self, job: Job, view: JobView | None, name: str, stop: str) -> tuple[str, Record]:
        """`absent` leaves it to the report of its pilot, or to be sent."""
        seen, now = view or JobView(), self.report.now
        record = seen.ended.get(name)
        if job.closed_at or (seen.claim == "server" and not job.fate and stop):
            never_sent = view is None and not job.sent_at
            record = final_record(job, JobView() if never_sent else view, name, now)
            unstarted = stop == Stop.CANCEL and record["outcome"] != "succeeded"
            overtaken = unstarted and record.get("code", "").startswith(
                ("job_", "withdrawn", "preempted")
            )
            return "ended", {
                **record,
                "outcome": "cancelled",
                "code": "cancelled",
            } if overtaken else record
        if record:
            in_question = in_doubt(job, record) or (
                not job.pilot and record["outcome"] == "withdrawn"
            )
            if in_question:
                return ("running", record) if "started" in record else ("untouched", {})
            if job.pilot and record["outcome"] == "preempted":
                return "ended", final_record(job, view, name, now)
            return "ended", record
        if name in seen.running:
            return "running", seen.running[name]
        if job.pilot:
            if seen.left or (name not in seen.waiting and (job.closing or job.stop_at)):
                return "ended", final_record(job, seen, name, now)
            return ("absent" if view else "untouched"), {}
        return (
            "absent" if self._may_submit(job) or (stop and not job.sent_at) else "untouched"
        ), {}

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
                job.sent_at, job.script = self.now, self.provider.script(self._order(job, []))
                self.orders.submit.append(job)
        update_rows(self.orders.submit, ["sent_at", "script"])
        over = Job.objects.filter(
            ours=True, name__in=self.report.jobs, closed_at__lt=self.now - KEPT_FOR
        )
        in_use = Attempt.objects.open().filter(resource=self.resource)
        if names := set(over.values_list("name", flat=True)):
            names -= set(in_use.filter(job__name__in=names).values_list("job__name", flat=True))
            self.orders.remove += names

    def _order(self, job: Job, offers: Sequence[Offer]) -> JobOrder:
        idle = (
            (None if job.kept else self.provider.settings.packing.idle_seconds) if job.pilot else 0
        )
        size: Any = {**job.size, "memory_mb": job.size["memory_mb"] or 10**12}
        return JobOrder(job.asked, size, offers, idle, job.spread)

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
    if job.state != JobState.PLANNED:
        return (
            "remote_queue",
            f"Waiting in the queue of {where} as job {job.native_id}{said and f' ({said})'}.",
        )
    if job.sent_at:
        return (
            "submitting",
            f"{where} gave no clear answer ({said}), so its job is being looked for.",
        )
    return (
        "submit_limit",
        f"Waiting for {where} to take jobs again{said and ': '}{said.rstrip('.')}.",
    )
