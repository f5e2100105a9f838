"""Compares our open attempts with what their resource holds, inside one transaction."""

import base64
from collections.abc import Container
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from providers.interface import Report
from providers.runner.folder import LOGS
from providers.runner.protocol import Record
from scheduler.actions import settle
from scheduler.models import Attempt, File, Outcome, Phase, Resource, State
from scheduler.models.attempts import ENDING, Stop
from scheduler.models.passes import PLAN, TRANSFER, pass_name, wake
from scheduler.models.prepared import selecting, updating
from scheduler.models.rows import insert_rows, update_rows
from scheduler.models.transitions import Moves
from scheduler.storage.outputs import store_output

LONGEST_WAIT = timedelta(seconds=6)  # at a runner; then the task comes back to be planned anew

_open = selecting(
    lambda resource: (
        Attempt.objects.open()
        .filter(resource=resource)
        .values_list("id", "name", "phase", "stop", "sent_at", "missing_since")
    )
)
_attempts = selecting(lambda ids: Attempt.objects.filter(pk__in=ids))
_with_tasks = selecting(lambda ids: Attempt.objects.filter(pk__in=ids).with_tasks())
_note_sending = updating(
    lambda ids, journal, now: (
        Attempt.objects.filter(pk__in=ids),
        {"journal": journal, "sent_at": now},
    )
)


@dataclass
class Orders:
    """What to tell the resource, once the pass's changes are committed."""

    launch: list[Attempt] = field(default_factory=list)
    withdraw: list[str] = field(default_factory=list)
    cancel: list[str] = field(default_factory=list)
    release: list[str] = field(default_factory=list)


class Reconciler:
    def __init__(self, resource: Resource, report: Report, grace: float, move: Moves) -> None:
        self.resource, self.report, self.move = resource, report, move
        self.grace = timedelta(seconds=grace)
        self.orders = Orders()

    def run(self, untouched: Container[str]) -> Orders:
        report, orders = self.report, self.orders
        news, absent, back, open_names = [], [], [], set()
        for id_, name, phase, stop, at, missed in _open(self.resource.pk):
            open_names.add(name)
            if phase == Phase.COLLECTING or name in untouched:
                continue
            if name in report.ended or (name in report.running and phase == Phase.PLANNED):
                news.append(id_)
            elif name not in report.running and name not in report.waiting:
                absent.append(id_)
            if name in report.running or name in report.waiting:
                if missed:
                    back.append(id_)
                if stop in ENDING:
                    orders.cancel.append(name)
                elif name in report.waiting and (
                    stop or not at or self.move.now - at > LONGEST_WAIT
                ):
                    orders.withdraw.append(name)
        if back:
            Attempt.objects.filter(pk__in=back).update(missing_since=None)
        if news:
            self._take_news(_with_tasks(news))
        if absent:
            self._look_after(_attempts(absent))
        # A name that the database does not know keeps its folder: it may hold the only copy.
        others = list({*report.ended, *report.running, *report.waiting} - open_names)[:10_000]
        if others:
            closed = Attempt.objects.filter(name__in=others, phase=Phase.CLOSED)
            for name in closed.values_list("name", flat=True):
                (orders.release if name in report.ended else orders.cancel).append(name)
        return orders

    def _moment(self, theirs: float, earliest: datetime) -> datetime:
        """A moment on the resource's clock, as an age, so that the two clocks need not agree."""
        return max(self.move.now - timedelta(seconds=max(self.report.now - theirs, 0)), earliest)

    def _take_news(self, attempts: list[Attempt]) -> None:
        endings: list[tuple[Attempt, settle.Ending]] = []
        outputs: list[File] = []
        for attempt in attempts:
            record = self.report.ended.get(attempt.name) or self.report.running[attempt.name]
            if "started" in record and attempt.phase == Phase.PLANNED:
                self._started(attempt, record)
            if attempt.name not in self.report.ended:
                continue
            attempt.ended_at = self._moment(
                record["ended"], attempt.started_at or attempt.created_at
            )
            attempt.record = {key: value for key, value in record.items() if key != "files"}
            attempt.phase, attempt.missing_since = Phase.COLLECTING, None
            if "files" in record or "started" not in record:
                small = _small_files(attempt, record)
                outputs += small.values()
                endings.append((attempt, settle.read_ending(attempt, small)))
                self.orders.release.append(attempt.name)
        insert_rows(outputs)
        settle.settle(endings, self.move)
        update_rows(
            [a for a in attempts if a.phase != Phase.CLOSED], [*settle.SAVED, "missing_since"]
        )
        if collecting := [a.task for a in attempts if a.phase == Phase.COLLECTING]:
            for task in collecting:
                task.reason_code, task.reason = "storing_outputs", "Its outputs are being stored."
            update_rows(collecting, ["reason_code", "reason"])
            wake(PLAN, pass_name(TRANSFER, self.resource.pk))

    def _started(self, attempt: Attempt, record: Record) -> None:
        attempt.phase, attempt.ahead_seconds = Phase.RUNNING, None
        attempt.record = {"first_core": record.get("first_core")}
        attempt.started_at = self._moment(record["started"], attempt.created_at)
        task = attempt.task
        why = (task.reason_code, task.reason) if attempt.stop == Stop.CANCEL else ("", "")
        self.move(task, State.RUNNING, *why, at=attempt.started_at)

    def _look_after(self, absent: list[Attempt]) -> None:
        """Send, take back or give up the attempts that the resource does not hold."""
        now, journal = self.move.now, self.report.journal
        unwanted, missing = [], []
        for attempt in absent:
            if attempt.journal not in ("", journal) or attempt.phase == Phase.RUNNING:
                attempt.missing_since = attempt.missing_since or now
                missing.append(attempt)
            elif attempt.stop or self.resource.problem:
                unwanted.append(attempt)
            elif not attempt.inputs_due:
                self.orders.launch.append(attempt)
        settle.without_record(unwanted, Outcome.WITHDRAWN, self.move)
        update_rows(missing, ["missing_since"])
        lost = [a for a in missing if a.missing_since and now - a.missing_since >= self.grace]
        settle.without_record(lost, Outcome.LOST, self.move)
        if sending := [attempt.pk for attempt in self.orders.launch]:
            _note_sending(sending, journal, now)


def _small_files(attempt: Attempt, record: Record) -> dict[str, File]:
    small = {}
    for path, data in record.get("files", {}).items():
        if data or path not in LOGS:  # an empty log needs no row
            small[path] = store_output(attempt, path, base64.b64decode(data))
    return small
