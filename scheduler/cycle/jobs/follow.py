"""Our jobs on a cluster, from the plan to their end, by their folders and the system's listing."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from providers.batch.jobs import JobView, QueueReport
from providers.batch.settings import BatchSettings
from providers.found import FoundJob
from scheduler.actions.survey import LISTED
from scheduler.cycle.jobs.fates import CUT_SHORT, awaits_verdict
from scheduler.cycle.jobs.spare import behind_idle_pilots, spare_jobs
from scheduler.cycle.jobs.status import Listing
from scheduler.models import Job, JobState, Lane, Resource
from scheduler.models.jobs import PREFIX
from scheduler.models.passes import PLAN, wake
from scheduler.models.rows import update_rows

RUNNER_SECONDS = timedelta(seconds=15)  # for a runner to end its task, before its job is cancelled
NEVER_BEGAN = "it left the queue before its runner started"
SAVED = (
    *LISTED,
    *("size", "closing", "sent_at", "running_since", "missing_since", "stop_at", "cancelled_at"),
)


@dataclass
class JobOrders:
    submit: list[Job] = field(default_factory=list)
    seal: list[str] = field(default_factory=list)
    cancel: list[str] = field(default_factory=list)  # by the system's ids
    limit: dict[str, float] = field(default_factory=dict)
    remove: list[str] = field(default_factory=list)


class Follower:
    """Call it inside `writing`."""

    def __init__(
        self,
        resource: Resource,
        settings: BatchSettings,
        report: QueueReport,
        listing: Listing | None,
        now: datetime,
    ) -> None:
        self.resource, self.settings, self.now = resource, settings, now
        self.report, self.listing = report, listing
        self.orders = JobOrders()
        self.changed: list[Job] = []
        self.begun: list[Job] = []
        self.wanted: set[int] = set()

    def run(self, wanted: set[int]) -> list[Job]:
        """`wanted` has the jobs with an attempt that is to go on. Gives all that were open."""
        self.wanted = wanted
        jobs = list(self.resource.jobs.followed().defer("script"))
        unwanted = spare_jobs(self.resource, jobs, wanted)
        if self.listing is not None:  # it takes a plan, so not in every pass
            unwanted |= behind_idle_pilots(self.resource, jobs, self.now)
        for job in jobs:
            before = {**vars(job), "size": dict(job.size)}
            if job.pk in unwanted:
                job.stop_at = job.stop_at or self.now
            self._follow(job, self.report.jobs.get(job.name))
            if vars(job) != before:
                self.changed.append(job)
        update_rows(self.changed, SAVED)
        if self.changed:
            wake(PLAN)
        self._cancel_leftovers({job.name for job in jobs})
        if not any(job.state == JobState.PLANNED for job in jobs):
            self._put_off("")
        return jobs

    def _follow(self, job: Job, view: JobView | None) -> None:
        if view and not self._read_folder(job, view):
            return
        if view is None and not (job.native_id or job.running_since):  # it was never submitted
            job.sent_at = None
            if job.stop_at:
                self._close(job)
            return
        listed = self.listing.get(job.name, ()) if self.listing is not None else ()
        missed = job.missing_since is not None
        if listed:
            self._read_listing(job, listed[0])
        elif self.listing is not None:
            job.missing_since = job.missing_since or self.now
        gone = job.state == JobState.ENDED or (
            missed and job.missing_since is not None and self.listing is not None
        )
        if self._is_over(job, view or JobView(), gone):
            if view is None or view.claim:
                self._close(job, view)
                return
            if not job.stop_at:  # it may yet start, until it is sealed
                self.orders.seal.append(job.name)
        if job.stop_at:
            self._stop(job, view, [each.id for each in listed if each.state != "ended"])

    def _read_folder(self, job: Job, view: JobView) -> bool:
        """False if the job is certainly not in the queue."""
        answer = view.submission
        if job.state == JobState.PLANNED and not view.claim:
            if answer is None or answer.verdict in ("later", "refused"):
                self._not_taken(job, view)
                return False
            job.reason = answer.words if answer.verdict == "unclear" else ""
        if answer and answer.verdict == "accepted" and not job.native_id:
            job.native_id, job.submitted_at = answer.id, job.submitted_at or job.sent_at
            job.state = JobState.WAITING if job.state == JobState.PLANNED else job.state
            self._put_off("")
        if view.started and not job.running_since:
            self._begin(job, view)
        job.closing |= view.closing
        if view.rerun and not view.left:
            self._doom(job, "preempted", "it was started again")
        return True

    def _not_taken(self, job: Job, view: JobView) -> None:
        answer, asked, own = view.submission, job.asked, self.settings
        self.orders.remove.append(job.name)
        job.sent_at = None
        if answer is None:
            return
        job.reason = answer.words
        if answer.verdict == "later":
            self._put_off(answer.words)
        elif answer.about and getattr(asked, answer.about) == getattr(own, answer.about):
            self._put_off(f"{answer.words}; an admin must correct its setting `{answer.about}`")
        else:
            job.fate = "refused"
            self._close(job)

    def _begin(self, job: Job, view: JobView) -> None:
        job.running_since, job.started_at = self.now, job.started_at or self.now
        if job.state in (JobState.PLANNED, JobState.WAITING):
            job.state, job.raw_state, job.reason = JobState.RUNNING, "", ""
        job.nodes = [name for name, _ in view.nodes] or [view.host.partition(".")[0]]
        if self.resource.nodes.filter(name=job.nodes[0]).exists():
            job.size["node"] = job.nodes[0]
        self.begun.append(job)
        if self._may_go_on(job):
            job.stop_at = None
        has = [each for each in self.resource.protections if each in view.protections]
        if has != self.resource.protections:
            lacking = {*self.resource.nodes_lack, *self.resource.protections}.difference(has)
            self._store(protections=has, nodes_lack=sorted(lacking))

    def _read_listing(self, job: Job, found: FoundJob) -> None:
        if job.fate:  # the words that go with it must stay
            job.state, job.ended_at = found.state, found.ended_at
        else:
            self._take(job, found)
        job.missing_since = (job.missing_since or self.now) if found.state == "ended" else None

    def _take(self, job: Job, found: FoundJob) -> None:
        ran, told = job.running_since is not None and job not in self.begun, job.wall_time
        if found.state == "waiting" and job in self.begun:  # the listing is older than the folder
            found = replace(found, state="running", reason="", raw_state="")
        job.take(found)
        if job.wall_time and job.wall_time != told and found.state != "ended":
            self.orders.limit[job.name] = job.wall_time
        if found.state == "ended":
            job.fate = (
                ""
                if job.cancelled_at or job.stop_at and found.fate == "cancelled"
                else found.fate or ""
            )
        elif found.fate:
            self._doom(job, found.fate)
        elif found.state == "waiting" and ran:
            self._doom(job, "preempted", "it was put back in the queue")

    def _doom(self, job: Job, fate: str, reason: str = "") -> None:
        if not job.fate:
            job.fate, job.reason, job.stop_at = fate, reason or job.reason, job.stop_at or self.now

    def _is_over(self, job: Job, view: JobView, gone: bool) -> bool:
        """`gone`: the system says that it has ended, or has left it out of two listings."""
        if view.left == "done" and not awaits_verdict(job, view):
            return True
        if not gone:
            return False
        if view.left or job.fate in CUT_SHORT or job.cancelled_at or view.claim == "server":
            return True
        if job.fate == "failed" and view.log.strip():
            return True
        assert job.missing_since
        return self.now - job.missing_since >= timedelta(seconds=self.settings.grace_seconds)

    def _stop(self, job: Job, view: JobView | None, alive: list[str]) -> None:
        assert job.stop_at
        if view and not view.claim:
            self.orders.seal.append(job.name)
        if self._may_go_on(job) and view and view.claim != "server":
            return
        by_runner = job.running_since and not (job.pilot or job.fate)
        if by_runner and self.now - job.stop_at < RUNNER_SECONDS:
            return
        first = job.native_id and job.cancelled_at is None and job.missing_since is None
        if ids := alive or ([job.native_id] if first else []):
            self.orders.cancel += ids
            job.cancelled_at = job.cancelled_at or self.now

    def _may_go_on(self, job: Job) -> bool:
        """A job that is only being taken back must not be ended if it has begun meanwhile."""
        return job.pk in self.wanted and not (job.pilot or job.fate or job.cancelled_at)

    def _close(self, job: Job, view: JobView | None = None) -> None:
        if view and job.fate not in CUT_SHORT and not job.cancelled_at:
            if view.left in ("signal", "wall_time"):
                job.fate = "preempted" if view.left == "signal" else "wall_time"
            elif view.left:
                job.fate = "succeeded"
            elif not job.running_since and (job.fate or not job.stop_at):
                told = job.reason if job.fate or not job.native_id else ""  # or why it had waited
                job.fate = "node_failure"
                job.reason = " ".join(view.log.split()) or told or NEVER_BEGAN
        if job.state != JobState.ENDED:
            job.state = JobState.ENDED
            job.raw_state = job.raw_state if job.fate in CUT_SHORT else ""
        job.closed_at, job.ended_at = self.now, job.ended_at or self.now
        if job.pilot and not job.running_since and job.fate:
            Lane.objects.filter(pk=job.lane_id or 0).update(packable=False)

    def _cancel_leftovers(self, open_names: set[str]) -> None:
        """A job that was given up, or that the listings had lost, can still turn up."""
        listing = self.listing or {}
        others = (job for name in listing.keys() - open_names for job in listing[name])
        alive = [job for job in others if job.state != "ended" and job.name.startswith(PREFIX)]
        closed = self.resource.jobs.filter(ours=True, name__in=[job.name for job in alive[:1000]])
        fates = dict(closed.values_list("name", "fate"))
        for job in alive:
            # One whose runner has left in order is only finishing.
            if job.name in fates and (job.state == "waiting" or fates[job.name] != "succeeded"):
                self.orders.cancel.append(job.id)

    def _put_off(self, why: str) -> None:
        if why or self.resource.put_off:
            self._store(put_off=why, put_off_at=self.now if why else None)

    def _store(self, **fields: object) -> None:
        Resource.objects.filter(pk=self.resource.pk).update(**fields)
        vars(self.resource).update(fields)
        wake(PLAN)
