"""Which of our jobs to give back."""

from collections.abc import Collection, Sequence

from scheduler.actions.snapshot import read_site
from scheduler.models import Downtime, Job, Resource, State, Task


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
