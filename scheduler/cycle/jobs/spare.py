"""Which of our jobs to give back."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from scheduler.actions.lanes import stored_demand
from scheduler.actions.queue import longest_running, read_held, usual_seconds
from scheduler.actions.shares import Shares
from scheduler.actions.snapshot import read_site
from scheduler.models import Attempt, Downtime, Job, Lane, Resource, State, Task
from scheduler.planning import site
from scheduler.planning.planner import plan


def spare_jobs(resource: Resource, jobs: Sequence[Job], wanted: Collection[int]) -> set[int]:
    """`wanted` has the jobs with an attempt that is to go on. An idle pilot leaves by itself."""
    unstarted = [job for job in jobs if not (job.running_since or job.stop_at)]
    lanes = {job.lane_id for job in unstarted if job.pilot}
    waiting = {n for n in lanes if Task.objects.filter(state=State.QUEUED, lane=n).exists()}

    def is_spare(job: Job) -> bool:
        if job.kept:
            return job.closing
        return not job.pilot or not (job.running_since or job.lane_id in waiting)

    spare = {job.pk for job in jobs if job.pk not in wanted and is_spare(job)}
    return spare | _with_outdated_nodes(resource, unstarted)


def _with_outdated_nodes(resource: Resource, jobs: Sequence[Job]) -> set[int]:
    """Waiting jobs that could start on a node that is now closed, or avoid one that is back."""
    windows = Downtime.objects.ahead().filter(resource=resource)
    closing = bool(jobs) and (resource.nodes.filter(enabled=False).exists() or windows.exists())
    if not (closing or any(job.asked.closed for job in jobs)):
        return set()
    (planned,) = (each for each in read_site().resources if each.id == resource.pk)

    def could_land_on_one(job: Job) -> bool:
        avoided = set(job.asked.avoid)
        nodes = (node for node in planned.nodes_of(job.asked.queue) if node.name not in avoided)
        return not all(node.available and node.clear_seconds > job.needs_seconds for node in nodes)

    def avoids_one_in_vain(job: Job) -> bool:
        nodes = filter(None, map(planned.node_named.get, job.asked.closed))
        return any(node.in_service and node.clear_seconds > job.needs_seconds for node in nodes)

    return {job.pk for job in jobs if could_land_on_one(job) or avoids_one_in_vain(job)}


def behind_idle_pilots(resource: Resource, jobs: Sequence[Job], now: datetime) -> set[int]:
    """Jobs that have waited a while, and whose tasks the planner would now start in a pilot."""
    unstarted = [job for job in jobs if job.unplaced]
    # The room for a job that is on its way back must not be promised twice.
    if any(job.stop_at and not job.cancelled_at for job in unstarted):
        return set()
    since = now - timedelta(seconds=resource.batch_settings.packing.idle_seconds)
    late = [job.pk for job in unstarted if job.sent_at and job.sent_at < since]
    if not (late and any(job.pilot and job.running_since for job in jobs)):
        return set()
    attempts = list(Attempt.objects.active().filter(job__in=late, stop=""))
    rows = Lane.objects.filter(pk__in=[each.lane_id for each in attempts]).select_related("owner")
    shares, waiting = Shares(), {attempt.task_id for attempt in attempts}
    longest = longest_running(now)
    lanes = [_lane(row, attempts, shares, now, longest.get(row.pk, 0)) for row in rows]
    held = [each for each in read_held(shares, now) if each.task not in waiting]
    made = plan(read_site(), lanes, held, now.timestamp())
    return {
        each.task
        for each in made.decisions
        if each.option.resource.pilot and each.ahead_seconds is None
    }


def _lane(
    row: Lane, attempts: Sequence[Attempt], shares: Shares, now: datetime, longest: float
) -> site.Lane:
    """With the ids of its waiting jobs for tasks, and no shorter than the plan pass takes it."""
    return site.Lane(
        id=row.pk,
        demand=stored_demand(row),
        person=shares.person(row.owner, row.demand["project"]),
        tasks=[each.job_id for each in attempts if each.job_id and each.lane_id == row.pk],
        waiting_since=now.timestamp(),
        usual_seconds=usual_seconds(row, longest),
        packable=row.packable,
    )
