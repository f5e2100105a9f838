from datetime import datetime

import pytest

from scheduler.estimation.sacct import read_jobs
from scheduler.problems import Refused

DUMP = """\
JobID|JobName|User|Partition|AllocCPUS|NTasks|Elapsed|Timelimit|State|MaxRSS|Submit|Start|End
11|xtb_é|ann|low|4||00:10:00|01:00:00|COMPLETED||2026-03-01T08:00:00|2026-03-01T08:01:00|2026-03-01T08:11:00
11.batch|batch|||4|1|00:10:00||COMPLETED|2048K|2026-03-01T08:01:00|2026-03-01T08:01:00|2026-03-01T08:11:00
11.0|xtb|||4|4|00:09:00||COMPLETED|1.50G|2026-03-01T08:01:00|2026-03-01T08:01:00|2026-03-01T08:10:00
12_3|orca|bob|low|8||12-00:00:05|UNLIMITED|OUT_OF_MEMORY||2026-03-01T08:00:00|2026-03-01T08:00:00|2026-03-13T08:00:05
13|orca|bob|low|8||00:00:09|14-00:00:00|CANCELLED by 1000||2026-03-01T08:00:00|2026-03-01T08:00:00|2026-03-01T08:00:09
14|orca|bob|low|8||00:00:00|Partition_Limit|PENDING||2026-03-01T08:00:00|Unknown|Unknown
"""  # noqa: E501
WIDTHS = [12, 10, 9, 10, 10, 8, 10, 10, 10, 10, 19, 19, 19]


def fixed(dump):
    """Text is clipped to its column, and a time is not."""

    def cell(text, width):
        clipped = text[: width - 1] + "+" if len(text) > width and ":" not in text else text
        return clipped.encode().rjust(width).decode() + " "

    header, *rows = (line.split("|") for line in dump.splitlines())
    dashes = ["-" * width for width in WIDTHS]
    return "\n".join("".join(map(cell, row, WIDTHS)) for row in (header, dashes, *rows))


def read(text):
    return read_jobs(text.encode())


def test_jobs_that_completed_or_were_cut_short_are_runs():
    past = read(DUMP)
    done, cut = past.runs
    assert (done.package, done.machine, done.user, done.cores) == ("xtb_é", "low", "ann", 4)
    assert (done.seconds, done.wall_time, done.wait_seconds) == (600, 3600, 60)
    assert (done.peak_memory_mb, done.ended) == (4 * 1536, datetime(2026, 3, 1, 8, 11))
    assert (done.cut_short, cut.cut_short) == (False, True)
    assert (cut.seconds, cut.wall_time) == (12 * 86400 + 5, None)
    assert past.skipped == {"in the state CANCELLED": 1, "in the state PENDING": 1}


@pytest.mark.parametrize(
    "text",
    [
        DUMP.replace("\n", "|\n"),
        DUMP.replace("|", ";").replace("\n", "\r\n"),
        "$ sacct -o JobID,State\n" + DUMP,
        fixed(DUMP),
    ],
)
def test_every_form_gives_the_same_runs(text):
    def facts(past):
        return [(r.identity, r.package, r.as_run(), r.ended, r.wall_time) for r in past.runs]

    assert facts(read(text)) == facts(read(DUMP))


def test_a_job_is_the_same_in_a_dump_with_other_fields():
    (run,) = read("JobID|JobName|NCPUS|ElapsedRaw|State\n11|a|b|4|600|COMPLETED").runs
    assert (run.identity, run.package) == (read(DUMP).runs[0].identity, "a|b")


def test_a_table_is_not_taken_for_sacct():
    assert read("jobid|state|package|cores|machine|seconds\n1|ok|x|1|a|5") is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DUMP.replace("12-00:00:05", "soon"), "line 5: Elapsed is 'soon'"),
        (DUMP.replace("2048K", "much"), "line 3: MaxRSS"),
        (DUMP.replace("2026-03-01T08:11:00", "Ystday 08:11"), "line 2: End is"),
        (DUMP + "15|cut off", "line 8: The header has 13 fields"),
        (fixed(DUMP) + "\n15", "line 9"),
        ("JobID|AllocCPUS|State\n1|1|COMPLETED", "lacks Elapsed. Run: sacct"),
    ],
)
def test_a_bad_dump_says_where(text, message):
    with pytest.raises(Refused, match=message):
        read(text)
