import gzip

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scheduler.problems import Refused
from scheduler.replay import swf


def row(number=1, submitted=0, seconds=50, given=2, asked=4, wall_time=100, person=7):
    return f"{number} {submitted} 0 {seconds} {given} -1 -1 {asked} {wall_time} -1 1 {person} -1"


@pytest.fixture
def read(tmp_path):
    def read(*lines, header="; MaxProcs: 8", cores=None, pack=bytes):
        path = tmp_path / "log.swf"
        path.write_bytes(pack("\n".join([header, *lines]).encode()))
        return swf.read(path, cores)

    return read


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_jobs_are_sorted_capped_and_sized_by_their_request(read, pack):
    log = read(row(3, 9), row(2, 9, seconds=500), row(1, 20, asked=-1), pack=pack)
    assert log.jobs == (
        swf.Entry(2, 9, 100, 4, 100, 7),
        swf.Entry(3, 9, 50, 4, 100, 7),
        swf.Entry(1, 20, 50, 2, 100, 7),
    )


def test_marks_tabs_blank_lines_and_decimals_are_read(read):
    line = row(seconds=1.5, asked="4.0").replace(" ", "\t")
    log = read("\r", f"  {line}\r", "", header="\ufeff;MaxProcs:\t8\r")
    assert (log.cores, log.jobs) == (8, (swf.Entry(1, 0, 1.5, 4, 100, 7),))


@pytest.mark.parametrize(
    ("header", "cores"),
    [("; MaxProcs: 8\n; MaxNodes: 6", 8), ("; MaxProcs: -1\n; MaxNodes: 6", 6), ("", 5)],
)
def test_the_size_is_max_procs_else_max_nodes_else_the_argument(read, header, cores):
    assert read(row(), header=header, cores=5).cores == cores


def test_a_log_of_unknown_size_is_refused(read):
    with pytest.raises(Refused, match="cores: .*MaxProcs"):
        read(row(), header="")


def test_dropped_jobs_are_counted_by_reason(read):
    log = read(row(), row(seconds=0), row(seconds=-1), row(wall_time=-1), row(asked=9))
    assert log.dropped == {swf.NO_RUN_TIME: 2, swf.NO_REQUEST: 1, swf.TOO_WIDE: 1}
    with pytest.raises(Refused, match="no job to replay. Dropped for no processors: 1"):
        read(row(given=-1, asked=-1))


@pytest.mark.parametrize(
    "line", ["1 2 3", row(seconds="soon"), row(asked="nan"), row(person="inf"), ";" * 70_000]
)
def test_a_bad_line_is_named_by_its_number(read, line):
    with pytest.raises(Refused, match="^line 4: "):
        read(row(), "", line)


def test_a_missing_damaged_or_huge_file_is_refused(read, tmp_path, monkeypatch):
    with pytest.raises(Refused, match="Cannot read"):
        swf.read(tmp_path / "absent.swf")
    with pytest.raises(Refused, match="cut short"):
        read(row(), pack=lambda text: gzip.compress(text)[:-9])
    monkeypatch.setattr(swf, "MOST_BYTES", 1000)
    with pytest.raises(Refused, match="Replay a part"):
        read(*[row()] * 100, pack=gzip.compress)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(-1, 9) | st.floats() | st.text(max_size=3), min_size=7, max_size=7))
def test_any_line_is_read_or_refused(read, fields):
    try:
        log = read(row(*fields))
    except Refused:
        return
    assert all(0 < job.seconds <= job.wall_time and 0 < job.cores <= 8 for job in log.jobs)
