import pytest
from django.core.management import CommandError, call_command

from scheduler.actions.history import import_runs

RUNS = "package,cores,machine,seconds\n" + "a,1,m,100\n" * 12 + "b,1,m,7\n"


@pytest.fixture
def runs(tmp_path):
    (tmp_path / "runs.csv").write_text(RUNS)
    return tmp_path / "runs.csv"


def test_a_file_needs_no_database_and_every_run_gets_numbers(runs, tmp_path, capsys):
    call_command("backtest", runs, "--out", tmp_path / "out.csv")
    header, first, *rest, last = (tmp_path / "out.csv").read_text().splitlines()
    assert (header, first, last) == ("seconds,low,high", "60,1,3600", "100,1.6666667,6000")
    assert [float(line.split(",")[0]) for line in rest] == pytest.approx([100] * 11, rel=0.05)
    assert capsys.readouterr().out.splitlines()[-1].split()[:2] == ["(all)", "2"]


def test_without_a_file_the_samples_are_tried(db, capsys):
    call_command("backtest")
    import_runs(RUNS.encode())
    call_command("backtest")
    said = capsys.readouterr().out
    assert said.startswith("0 runs.") and "13 runs." in said


def test_a_path_that_cannot_be_written_is_named(runs, tmp_path):
    with pytest.raises(CommandError, match="cannot be written"):
        call_command("backtest", runs, "--out", tmp_path / "no" / "out.csv")
