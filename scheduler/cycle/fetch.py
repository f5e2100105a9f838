"""Fetch: download `{url}` inputs into the store, so that their tasks can be planned."""

from django.db.models import Min
from django.utils import timezone

from scheduler.actions.inputs import Inputs, save_files
from scheduler.cycle.lease import Lease
from scheduler.models import File, State, Task, TaskInput
from scheduler.models.passes import PLAN, wake
from scheduler.models.rows import update_rows
from scheduler.models.transitions import earliest_start, moving
from scheduler.storage import files, urls

IDLE_SECONDS = 60.0
MOST_TASKS = 200


def fetch(lease: Lease) -> float:
    waiting = Task.objects.filter(state=State.QUEUED, lane=None, ready_at=None)
    tasks = list(waiting.order_by("id").select_related("owner")[:MOST_TASKS])
    downloads: dict[tuple[object, ...], File] = {}
    fetched = _fetched_before(tasks)
    for task in tasks:
        inputs, failure = Inputs(task.owner), ""
        entries = list(task.inputs.select_related("file", "working"))
        try:
            for entry in (entry for entry in entries if entry.file is None):
                key = (task.owner_id, task.created_at, entry.url)  # once for one submission
                if key not in downloads:
                    downloads[key] = fetched.get((task.workflow_id, entry.url)) or files.store(
                        urls.download(entry.url), entry.path
                    )
                inputs.attach(entry, task.spec, downloads[key])
            inputs.measure(task, task.spec, entries)
        except Exception as error:  # whatever one URL does, the tasks behind it must go on
            failure = f"An input could not be fetched and used. {error}"
        with lease.writing(), moving() as move:
            still = waiting.filter(pk=task.pk).first()
            if still and failure:
                move(still, State.FAILED, "input_unavailable", failure)
            elif still:
                save_files(entries)
                update_rows(entries, ["file", "working"])
                task.ready_at = earliest_start(task, timezone.now())
                update_rows([task], ["sizing", "ready_at"])
                wake(PLAN)
    return 0 if tasks else IDLE_SECONDS


def _fetched_before(tasks: list[Task]) -> dict[tuple[int | None, str], File]:
    """By workflow and URL: all its tasks get the same bytes, however long they are apart."""
    workflows = {task.workflow_id for task in tasks if task.workflow_id}
    urls_wanted = TaskInput.objects.filter(task__in=tasks, file=None).values("url")
    entries = TaskInput.objects.filter(task__workflow__in=workflows, url__in=urls_wanted)
    firsts = entries.exclude(file=None).values_list("task__workflow", "url").annotate(Min("file"))
    ids = {(workflow, url): file for workflow, url, file in firsts.order_by()}
    rows = File.objects.in_bulk(ids.values())
    return {key: rows[file] for key, file in ids.items()}
