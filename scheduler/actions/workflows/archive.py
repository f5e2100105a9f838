"""A workflow's files as one tree: `STEP/…`, or `STEP/NUMBER/…` for a step of many."""

from collections.abc import Collection, Iterator

from django.db.models import QuerySet

from scheduler.actions.workflows import table
from scheduler.actions.workflows.graph import folder_of
from scheduler.models import File, Task, Workflow
from scheduler.models.tasks import ENDED
from scheduler.storage.gathering import fitting, written_by, zipped


def tree(
    tasks: QuerySet[Task], patterns: Collection[str] = ("*",), root: str | None = None
) -> Iterator[tuple[str, File]]:
    """Of those that have run and ended. `root` takes the place of the steps' folders."""
    batches = table.batches(tasks.filter(state__in=ENDED, attempt_count__gt=0))
    wanted = ("index", "count", "step__name")
    rows = (task for some in batches for task in some.select_related("step").only(*wanted))
    for task, written in written_by(rows if patterns else ()):
        folders = [folder_of(task.step.name) if root is None and task.step else root or ""]
        folders += [str(task.index).zfill(len(str(task.count)))] if task.index else []
        for path in fitting(written, patterns):
            yield "/".join(filter(None, [*folders, path])), written[path]


def of_workflow(workflow: Workflow) -> Iterator[bytes]:
    def members() -> Iterator[tuple[str, File | Iterator[bytes]]]:
        yield "results.csv", table.as_csv(workflow)
        yield from tree(workflow.tasks.all())

    return zipped(members())


def of_task(task: Task) -> Iterator[bytes]:
    ((_, written),) = written_by([task])
    return zipped(written.items())
