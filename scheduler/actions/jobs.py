"""Anyone's job on a cluster: who reads it, and how an admin finds, refreshes and cancels it."""

import re
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.db.models import Q, QuerySet
from django.http.request import validate_host

from providers.batch.provider import Batch
from providers.found import FoundJob
from providers.interface import ProviderError
from scheduler.actions import survey
from scheduler.actions.shares import read_person
from scheduler.actions.snapshot import read_access
from scheduler.models import Job, JobState, Resource, Task, User
from scheduler.models.passes import DRIVE, pass_name, wake
from scheduler.models.writing import writing
from scheduler.planning.terms import why_barred
from scheduler.problems import Conflict

_OUR_PATH = re.compile(r"/(?:api/v1/jobs|admin/scheduler/job)/([0-9]{1,18})(?:/[a-z]*)?/?")
_NOTHING = Q(pk__in=[])


def usable_resources(user: User) -> list[Resource]:
    person = read_person(user)
    return [row for row in Resource.objects.all() if not why_barred(person, *read_access(row))]


def visible_to(user: User) -> QuerySet[Job]:
    jobs = Job.objects.prefetch_related("resource").defer("script", "request", "size")
    return jobs if user.is_superuser else jobs.filter(resource__in=usable_resources(user))


def contents(job: Job, user: User) -> tuple[list[int], str | None]:
    """The ids of its tasks that the user may see, and its script if there is such a task."""
    tasks = Task.objects.visible_to(user).filter(attempts__job=job)
    ids = list(tasks.order_by("id").values_list("id", flat=True).distinct())
    return ids, (job.script or None) if ids or user.is_superuser else None


def place_of(job: Job) -> str:
    """A job outlives its resource, and any name that this once had."""
    return job.resource.name if job.resource else job.resource_name


def on(name: str) -> Q:
    return Q(resource__name__iexact=name) | Q(resource=None, resource_name__iexact=name)


def matching(text: str) -> Q:
    """The jobs that an id, `NAME/ID`, `NAME:ID`, a job name of ours or an address can mean."""
    text = text.strip()
    if not unquote(text).isprintable():
        return _NOTHING
    if "://" in text or text.startswith("/"):
        return _at_address(text)
    narrowed = re.fullmatch(r"([^/:\[]+)[/:](.+)", text)
    return on(narrowed[1]) & _known_as(narrowed[2]) if narrowed else _known_as(text)


def _known_as(word: str) -> Q:
    if not word:
        return _NOTHING
    # After a number, PBS puts its server, and the others put a part of an array.
    found = Q(native_id=word) | Q(ours=True, name=word)
    found |= Q(native_id__startswith=f"{word}.") | Q(native_id__startswith=f"{word}_")
    shorter = [word[: mark.start()] for mark in re.finditer(r"(?<=.)[.@]", word[:255])]
    return found | Q(resource__provider="pbs", native_id__in=shorter)


def _at_address(address: str) -> Q:
    try:
        parts = urlsplit(address)
    except ValueError:
        return _NOTHING
    host = re.sub(r":[0-9]*$", "", parts.netloc)
    here = not host or validate_host(host, settings.ALLOWED_HOSTS)
    if here and (ours := _OUR_PATH.fullmatch(parts.path)):
        return Q(pk=int(ours[1]))
    found = _NOTHING
    for part in (parts.path, parts.query, parts.fragment):
        found |= _known_as(re.split(r"[/=&]", unquote(part).rstrip("/"))[-1])
    return found


def refresh(job: Job) -> None:
    """Ask its cluster now. Never call this or `cancel` inside `writing`."""
    _look(job, *_cluster_of(job))


def cancel(job: Job) -> None:
    ended = Conflict(f"Job {job} has ended.")
    if job.state == JobState.ENDED:
        raise ended
    resource, provider = _cluster_of(job)
    listed = _look(job, resource, provider).jobs
    ids = [found.id for found in listed if found.state != "ended" and _is(job, found)]
    if not ids and job.state == JobState.PLANNED:
        raise Conflict("The cluster does not list this job yet. Cancel its task, or try again.")
    if not ids:
        raise ended
    if complaint := provider.cancel_jobs(ids):
        raise Conflict(f"The cluster refused to cancel job {ids[0]}: {complaint}")
    with suppress(ProviderError):  # it is cancelled, whether or not we see that yet
        _look(job, resource, provider)


def _is(job: Job, found: FoundJob) -> bool:
    if job.ours:
        return found.name == job.name
    return found.id == job.native_id and survey.is_the_same(job, found)


def _cluster_of(job: Job) -> tuple[Resource, Batch]:
    resource = job.resource
    if resource is None or not isinstance(provider := resource.connect(), Batch):
        raise Conflict(f"This site no longer has the cluster {place_of(job)}.")
    if not resource.driven_here:
        raise Conflict(f"Only the server on {resource.host} can reach {resource}. Ask it there.")
    return resource, provider


def _look(job: Job, resource: Resource, provider: Batch) -> survey.Survey:
    found = survey.take(provider)
    with writing():
        survey.record(resource, found)
        if job.ours:  # only the drive pass may move these
            Resource.objects.filter(pk=resource.pk).update(status_at=None)
            wake(pass_name(DRIVE, resource.pk))
    return found
