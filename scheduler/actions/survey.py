"""The cluster as it is: its nodes, and everyone's jobs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from django.utils import timezone

from providers.batch.provider import Batch
from providers.found import FoundJob, Inspection
from providers.interface import Provider
from scheduler.actions import inspect
from scheduler.models import Job, JobState, Resource
from scheduler.models.jobs import PREFIX
from scheduler.models.rows import insert_rows, update_rows

LISTED = (
    *("native_id", "name", "owner", "state", "raw_state", "fate", "reason", "queue", "cores"),
    *("nodes", "wall_time", "submitted_at", "started_at", "ended_at", "closed_at"),
)
_CHUNK = 5000


@dataclass(frozen=True)
class Survey:
    inspection: Inspection
    jobs: Sequence[FoundJob] = ()


def take(provider: Provider) -> Survey:
    inspection = provider.inspect()
    return Survey(inspection, provider.jobs(everyone=True) if isinstance(provider, Batch) else ())


def record(resource: Resource, survey: Survey) -> None:
    """Call it inside `writing`. Our own jobs are left to the drive pass."""
    names = list({job.name for job in survey.jobs if job.name.startswith(PREFIX)})
    ours: set[str] = set()
    for start in range(0, len(names), _CHUNK):
        rows = Job.objects.filter(
            ours=True, resource=resource, name__in=names[start : start + _CHUNK]
        )
        ours.update(rows.values_list("name", flat=True))
    held: Counter[str] = Counter()
    for job in survey.jobs:
        if job.name in ours and job.state == "running":
            held.update(dict.fromkeys(job.nodes, -(-job.cores // max(len(job.nodes), 1))))
    inspect.record(resource, survey.inspection, held)
    if resource.has_queue and Resource.objects.filter(pk=resource.pk).exists():
        _record_jobs(resource, {job.id: job for job in survey.jobs if job.name not in ours})


def _record_jobs(resource: Resource, listed: dict[str, FoundJob]) -> None:
    now, others = timezone.now(), Job.objects.filter(resource=resource, ours=False)
    rows = {row.pk: row for row in others.open()}
    # A system goes on listing jobs that have ended, and one listing can miss a job that lives.
    unseen = list(listed.keys() - {row.native_id for row in rows.values()})
    for start in range(0, len(unseen), _CHUNK):
        rows |= others.filter(native_id__in=unseen[start : start + _CHUNK]).in_bulk()
    changed, new = [], dict(listed)
    for row in sorted(rows.values(), key=lambda row: -row.pk):
        before, found = dict(vars(row)), new.get(row.native_id)
        if found and is_the_same(row, found):
            _take(row, new.pop(row.native_id))
        elif row.closed_at is None:
            row.state, row.raw_state, row.closed_at = JobState.ENDED, "no longer listed", now
        if vars(row) != before:
            changed.append(row)
    update_rows(changed, LISTED)
    fresh = (_take(Job(resource=resource, resource_name=resource.name), f) for f in new.values())
    insert_rows(fresh)


def is_the_same(row: Job, found: FoundJob) -> bool:
    """A batch system uses an id again."""
    if row.submitted_at and found.submitted_at:
        return row.submitted_at == found.submitted_at
    named = (row.name, row.owner) == (found.name[:255], found.owner[:255])
    return named and (row.closed_at is None or row.started_at == found.started_at)


def _take(row: Job, found: FoundJob) -> Job:
    row.take(found)
    ended = found.state == "ended"
    row.fate = (found.fate or "") if ended else ""
    row.closed_at = (row.closed_at or timezone.now()) if ended else None
    return row
