"""Transfer: store the outputs that were too large for an exit record, then close the attempt."""

import time
from contextlib import suppress
from datetime import timedelta

from django.utils import timezone

from providers.interface import Provider
from scheduler.actions import settle
from scheduler.actions.outcomes import Verdict
from scheduler.cycle.lease import Lease
from scheduler.models import Attempt, File, Outcome, Phase, Resource, Task
from scheduler.models.attempts import Stop
from scheduler.models.passes import DRIVE, TRANSFER, pass_name, wake
from scheduler.models.rows import insert_rows
from scheduler.models.transitions import moving
from scheduler.storage.fetching import fetch_outputs
from scheduler.storage.outputs import stored_name

IDLE_SECONDS, RETRY_SECONDS = 60.0, 5.0
COMMIT_SECONDS = 0.5  # what was copied is committed this often, so a restart resumes from there
MOST_ATTEMPTS = 200


def transfer(lease: Lease, resource: Resource) -> float:
    collecting = Attempt.objects.filter(resource=resource, phase=Phase.COLLECTING)
    attempts = list(collecting.with_tasks()[:MOST_ATTEMPTS])
    if not attempts:
        return IDLE_SECONDS
    provider, batch, failures = resource.connect(line=TRANSFER), _Batch(lease, resource), 0
    try:
        for attempt in attempts:
            try:
                batch.copy(provider, attempt)
            except OSError as error:
                if attempt.stop == Stop.CANCEL:  # its owner has given up the rest
                    verdict = Verdict(
                        Outcome.CANCELLED, "cancelled", "Not all outputs were stored."
                    )
                    batch.endings[attempt.pk] = settle.Ending(verdict, {})
                    continue
                failures += 1
                with lease.writing():
                    reason = (
                        f"It has ended, but its outputs cannot be stored yet: {error.strerror}."
                    )
                    Task.objects.filter(attempts__in=collecting.filter(pk=attempt.pk)).update(
                        reason_code="storing_outputs", reason=reason
                    )
    finally:
        batch.commit()
    return min(RETRY_SECONDS, max(provider.settings.grace_seconds, 0.2)) if failures else 0


class _Batch:
    def __init__(self, lease: Lease, resource: Resource) -> None:
        self.lease, self.resource = lease, resource
        self.files: list[File] = []
        self.endings: dict[int, settle.Ending] = {}
        self.committed = time.monotonic()

    def copy(self, provider: Provider, attempt: Attempt) -> None:
        began = time.monotonic()
        outputs = {file.name: file for file in attempt.files.defer("data")}
        listed = provider.outputs(attempt.address, attempt.launch["harvest"])
        whole = self._is_whole(provider, attempt, listed)
        wanted = [(path, size) for path, size in listed if stored_name(path) not in outputs]
        for file in fetch_outputs(provider, attempt, wanted):
            outputs[file.name] = file
            self.files.append(file)
            self._commit_in_time()
        if not whole and attempt.record["outcome"] == Outcome.SUCCEEDED:
            attempt.record |= {"outcome": Outcome.LOST, "code": "outputs_lost"}
        ending = settle.read_ending(attempt, outputs, time.monotonic() - began)
        self.endings[attempt.pk] = ending
        self._commit_in_time()

    def _is_whole(
        self, provider: Provider, attempt: Attempt, listed: list[tuple[str, int]]
    ) -> bool:
        """A shared folder can hide new files for a while. Until that is over, it raises OSError."""
        count, size = attempt.record.get("outputs", (1, 0))
        if len(listed) >= count and sum(each for _, each in listed) >= size:
            return True
        now = timezone.now()
        if attempt.missing_since is None:
            with self.lease.writing():
                Attempt.objects.filter(pk=attempt.pk).update(missing_since=now)
        # Without a count, it was cut off, and perhaps before it wrote anything.
        grace = provider.settings.grace_seconds / (1 if "outputs" in attempt.record else 10)
        if now - (attempt.missing_since or now) < timedelta(seconds=grace):
            raise OSError(0, "its folder does not show them all")
        return False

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
