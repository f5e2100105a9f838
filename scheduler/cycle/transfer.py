"""Transfer: store the outputs that were too large for an exit record, then close the attempt."""

import time
from contextlib import suppress

from providers.interface import Provider
from scheduler.actions import settle
from scheduler.actions.outcomes import Verdict
from scheduler.cycle.lease import Lease
from scheduler.models import Attempt, File, Outcome, Phase, Resource, Task
from scheduler.models.attempts import Stop
from scheduler.models.passes import DRIVE, pass_name, wake
from scheduler.models.rows import insert_rows
from scheduler.models.transitions import moving
from scheduler.storage import files
from scheduler.storage.outputs import stored_name

IDLE_SECONDS, RETRY_SECONDS = 60.0, 5.0
COMMIT_SECONDS = 0.5  # what was copied is committed this often, so a restart resumes from there
MOST_ATTEMPTS = 200


def transfer(lease: Lease, resource: Resource) -> float:
    collecting = Attempt.objects.filter(resource=resource, phase=Phase.COLLECTING)
    attempts = list(collecting.with_tasks()[:MOST_ATTEMPTS])
    if not attempts:
        return IDLE_SECONDS
    provider, batch, failures = resource.connect(), _Batch(lease, resource), 0
    for attempt in attempts:
        try:
            batch.copy(provider, attempt)
        except OSError as error:
            if attempt.stop == Stop.CANCEL:  # its owner has given up the rest
                verdict = Verdict(Outcome.CANCELLED, "cancelled", "Not all outputs were stored.")
                batch.endings[attempt.pk] = settle.Ending(verdict, {})
                continue
            failures += 1
            with lease.writing():
                reason = f"It has ended, but its outputs cannot be stored yet: {error.strerror}."
                Task.objects.filter(attempts__in=collecting.filter(pk=attempt.pk)).update(
                    reason_code="storing_outputs", reason=reason
                )
    batch.commit()
    return RETRY_SECONDS if failures else 0


class _Batch:
    def __init__(self, lease: Lease, resource: Resource) -> None:
        self.lease, self.resource = lease, resource
        self.files: list[File] = []
        self.endings: dict[int, settle.Ending] = {}
        self.committed = time.monotonic()

    def copy(self, provider: Provider, attempt: Attempt) -> None:
        began = time.monotonic()
        outputs = {file.name: file for file in attempt.files.defer("data")}
        for path, size in provider.outputs(attempt.name, attempt.launch["harvest"]):
            name = stored_name(path)
            if name not in outputs:
                files.check_room(size)
                with provider.open(attempt.name, path) as stream:
                    outputs[name] = files.store(files.chunks_of(stream), name)
                outputs[name].attempt_id = attempt.pk
                self.files.append(outputs[name])
                self._commit_in_time()
        if not outputs and "exit_code" in attempt.record:  # it ran, yet not even a log is left
            attempt.record |= {"outcome": Outcome.LOST, "code": "outputs_lost"}
        self.endings[attempt.pk] = settle.read_ending(attempt, outputs, time.monotonic() - began)
        self._commit_in_time()

    def _commit_in_time(self) -> None:
        if time.monotonic() - self.committed > COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        with self.lease.writing(), moving() as move:
            insert_rows(self.files)
            fresh = Attempt.objects.filter(pk__in=self.endings, phase=Phase.COLLECTING)
            settle.settle([(a, self.endings[a.pk]) for a in fresh.with_tasks()], move)
            if self.endings:
                wake(pass_name(DRIVE, self.resource.pk))  # to remove their folders
        for file in self.files:  # a folder of many small files must not pile up in memory
            with suppress(AttributeError):
                del file.data
        self.files, self.endings, self.committed = [], {}, time.monotonic()
