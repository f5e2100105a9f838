import io
from datetime import datetime

import pytest
import xlsxwriter

from scheduler.estimation import tables
from scheduler.estimation.tables import read_runs
from scheduler.problems import Refused

HEADER = "package,cores,machine,seconds"
PLAIN = f"{HEADER},size,basis\nxtb,2,bench,1.5,1200,SVP\nxtb,4,bench,90,,TZVP\n"


def runs(text):
    return read_runs(text.encode()).runs


def facts(read):
    return [(run.identity, run.as_run()) for run in read]


def test_a_row_is_a_run_and_other_columns_are_its_values():
    first, second = runs(PLAIN)
    assert (first.package, first.cores, first.machine, first.seconds) == ("xtb", 2, "bench", 1.5)
    assert (first.values, second.values) == ({"size": 1200, "basis": "SVP"}, {"basis": "TZVP"})


@pytest.mark.parametrize(
    "text",
    [
        "Runs of May\n\n" + PLAIN.replace(",", ";").replace("1.5", "1,5").replace("\n", "\r\n\r\n"),
        PLAIN.replace(HEADER + ",size", "Program,CPUs,Host,Run time,Input size"),
        PLAIN.replace("90,,", "0:01:30,NA,").replace("1200", '"1,200"'),
    ],
)
def test_other_spellings_give_the_same_runs(text):
    assert facts(runs(text)) == facts(runs(PLAIN))


def test_a_workbook_gives_the_same_runs():
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"strings_to_numbers": True}) as book:
        book.add_worksheet().write(0, 0, "Notes")
        sheet = book.add_worksheet()
        for index, line in enumerate(PLAIN.splitlines()):
            sheet.write_row(index, 0, line.split(","))
    assert facts(read_runs(content.getvalue()).runs) == facts(runs(PLAIN))


def test_the_optional_columns_are_understood():
    more = "cut_short,peak_memory_mb,user,wall_time,wait_seconds,end"
    (run,) = runs(f"{HEADER},{more}\nxtb,1,a,5,yes,80,ann,1:00:00,3,2026-03-01 08:00")
    assert (run.cut_short, run.peak_memory_mb, run.user, run.values) == (True, 80, "ann", {})
    assert (run.wall_time, run.wait_seconds, run.ended) == (3600, 3, datetime(2026, 3, 1, 8))


def test_a_synonym_beside_the_name_itself_is_a_parameter():
    (run,) = runs(f"time,threads,end,{HEADER}\n7,8,9,xtb,1,a,5")
    assert (run.seconds, run.cores, run.values) == (5, 1, {"time": 7, "threads": 8, "end": 9})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER}\nx,1,a,5\n\nx,1,a,soon", "row 4, column seconds: Give seconds"),
        (f"{HEADER}\nx,1,a,-5", "row 2, column seconds"),
        (f"{HEADER}\nx,1,a,12:30", "row 2, column seconds"),
        (f"{HEADER}\nx,1.5,a,5", "row 2, column cores"),
        (f"{HEADER}\n,1,a,5", "row 2, column package"),
        (f"{HEADER},date\nx,1,a,5,01/02/2026", "row 2, column date: Give a date with the year"),
        (f"{HEADER},ended\nx,1,a,5,46095.3", "row 2, column ended"),
        ("package,cores,machine\nx,1,a", "no column `seconds`"),
        ("x,1,a,5", "no header"),
        ("", "empty"),
    ],
)
def test_a_bad_table_says_where(text, message):
    with pytest.raises(Refused, match=message):
        runs(text)


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr(tables, "MOST_RUNS", 1)
    with pytest.raises(Refused, match="more than 1 rows"):
        runs(PLAIN)
