"""Progress on stderr: bars on a terminal, and a few plain lines elsewhere."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from jobferry.client import Transferred
from jobferry.commands.reports import counted, status_line
from jobferry.commands.terminal import note, one_line
from jobferry.work import ENDED, Task, Work, Workflow

if TYPE_CHECKING:
    from rich.progress import Progress, ProgressColumn

LINE_SECONDS = 30  # between plain lines that differ only in their counts


def _on_a_terminal() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def _bars(*columns: "ProgressColumn") -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    title = TextColumn("{task.description}", markup=False)
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    return Progress(
        title, BarColumn(20), *columns, console=console, transient=True, redirect_stdout=False
    )


@contextmanager
def transferring(title: str) -> Iterator[Transferred]:
    if not _on_a_terminal():
        yield lambda done, total: None
        return
    from rich.progress import DownloadColumn, TransferSpeedColumn

    with _bars(DownloadColumn(), TransferSpeedColumn()) as bars:
        bar = bars.add_task(title, total=None, visible=False)
        yield lambda done, total: bars.update(bar, completed=done, total=total, visible=True)


@contextmanager
def watching() -> Iterator[Callable[[Work], None]]:
    """The caller says how it ended."""
    if not _on_a_terminal():
        yield _Lines().show
        return
    from rich.progress import TextColumn, TimeElapsedColumn
    from rich.table import Column

    cut = Column(no_wrap=True, overflow="ellipsis", ratio=1)
    words = TextColumn("{task.fields[words]}", markup=False, table_column=cut)
    with _bars(TimeElapsedColumn(), words) as bars:
        bars.expand = True

        def show(work: Work) -> None:
            for index, (title, done, total, text) in enumerate(_rows(work)):
                if index == len(bars.task_ids):
                    bars.add_task(one_line(title)[:32], total=total, words="")
                bars.update(bars.task_ids[index], completed=done, total=total, words=one_line(text))

        yield show


def _rows(work: Work) -> Iterator[tuple[str, int, int | None, str]]:
    if not isinstance(work, Workflow):
        yield str(work), 0, None, f"{work.state}. {work.reason}" if work.reason else work.state
        return
    parts = [(str(work), work.counts, "")]
    if len(steps := work.steps) > 1:
        parts += [(f"  {step.name}", step.counts, step.reason) for step in steps]
    for title, counts, reason in parts:
        done, total = sum(counts.get(state, 0) for state in ENDED), sum(counts.values())
        yield title, done, total or None, f"{done}/{total}  {counted(counts)}" if total else reason


class _Lines:
    def __init__(self) -> None:
        self.line, self.state, self.at = "", "", 0.0

    def show(self, work: Work) -> None:
        if work.ended or work.blocked or (line := status_line(work)) == self.line:
            return
        if isinstance(work, Task):
            if work.reason_code in ("planning", "starting"):
                return
        elif work.state == self.state and time.monotonic() < self.at + LINE_SECONDS:
            return
        self.line, self.state, self.at = line, work.state, time.monotonic()
        note(line)
