import datetime
import io
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.problems import Refused
from tests.sheets.tables import read, refusal, workbook

ROWS = [["name", "r"], ["a", 1.5]]


def test_a_workbook_gives_the_values_of_a_clean_table():
    header = [None, "Name", "R", "Charge", "Tight", "x"]
    rows = [["Title"], [], header, [None, 2, 1.1 + 0.1, 2.0, True, 3], [], [None, "b", "1,5", "-1"]]
    table = read(workbook(rows))
    assert table.lines == [4, 6]
    assert repr(table.columns) == repr(
        read("name,r,charge,tight,x\n2,1.2,2,1,3\nb,1.5,-1,,").columns
    )


def test_the_sheet_whose_header_fits_is_taken():
    assert read(workbook([["Notes"], ["none"]], Empty=[], Tasks=ROWS)).columns["r"] == [1.5]


def test_two_sheets_that_fit_need_a_choice():
    content = workbook(ROWS, Second=[["r"], [2]])
    assert "one of: 'First', 'Second'" in refusal(content)
    assert read(content, sheet="second").columns == {"r": [2]}
    assert "Did you mean 'Second'?" in refusal(content, sheet="Secnod")


def test_a_hidden_sheet_is_read_only_by_name():
    content = workbook(ROWS, lambda _, book: book.worksheets()[1].hide(), Old=[["r"], [2]])
    assert read(content).columns["r"] == [1.5]
    assert read(content, sheet="Old").columns["r"] == [2]


def test_a_cell_merged_downwards_counts_for_each_row():
    content = workbook([*ROWS, ["b"]], lambda sheet, _: sheet.merge_range("B2:B3", 7))
    assert read(content).columns["r"] == [7, 7]


def formula(value):
    return workbook(ROWS, lambda sheet, _: sheet.write_formula("B3", "=B2*2", None, value))


def test_a_formula_gives_its_stored_value():
    assert read(formula(3)).columns["r"] == [1.5, 3]


@pytest.mark.parametrize(
    ("value", "cause"), [("#DIV/0!", "#DIV/0!"), ("", "no stored value"), (0, "no stored value")]
)
def test_a_formula_with_an_error_or_no_result_is_refused(value, cause):
    message = refusal(formula(value))
    assert message.startswith("row 3, column r") and cause in message


def test_a_date_is_taken_only_where_one_is_wanted():
    content = workbook([["name"], [datetime.date(2025, 1, 2)]])
    assert "row 2, column name: The spreadsheet holds this as a date" in refusal(content)
    schemas = {"name": {"type": "string", "format": "date"}}
    assert read(content, schemas).columns == {"name": ["2025-01-02"]}


def test_an_integer_that_the_workbook_has_rounded_is_refused():
    assert "row 2, column charge" in refusal(workbook([["charge"], [12345678901234567890]]))


def test_too_many_rows_are_refused():
    assert "more than 5 rows" in refusal(workbook([["r"], *[[1]] * 100]), most_rows=5)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("XFD1048576", "stray"),
        ("XFD1300", "stray"),
        ("CA1048576", "stray"),
        ("Z99", "row 99, column Z"),
    ],
)
def test_a_stray_cell_is_refused(cell, cause):
    assert cause in refusal(workbook(ROWS, lambda sheet, _: sheet.write(cell, "oops")))


def test_a_zip_bomb_is_refused():
    target = io.BytesIO(workbook(ROWS))
    with zipfile.ZipFile(target, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " ")
        archive.getinfo("xl/padding.xml").file_size = 2**30
    assert "too large once unpacked" in refusal(target.getvalue())


@pytest.mark.parametrize("content", [workbook(ROWS)[:900], b"\xd0\xcf\x11\xe0" + bytes(600)])
def test_a_broken_workbook_is_refused(content):
    assert "is damaged" in refusal(content)


@settings(max_examples=10)
@given(st.integers(4, 5000), st.binary(min_size=1))
def test_any_damage_gives_a_table_or_a_refusal(place, damage):
    content = bytearray(workbook(ROWS))
    content[place : place + len(damage)] = damage
    with suppress(Refused):
        read(bytes(content))
