import csv
import io
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.problems import Refused
from tests.sheets.tables import SCHEMAS, read, refusal

CLEAN = "name,r,charge,tight\nÅ é,1.5,-1,true\nb,1.125,2,false\n"
VALUES = {"name": ["Å é", "b"], "r": [1.5, 1.125], "charge": [-1, 2], "tight": [True, False]}
GERMAN = "Name;R;Charge;Tight\r\nÅ é;1,5;-1;WAHR\r\nb;1,125;2;FALSCH\r\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        GERMAN.encode("cp1252"),
        "sep=;\r\n" + GERMAN,
        "Scan, second try;;;\n;;;\n" + GERMAN + ";;;\n",
        "Charge\n" + CLEAN,
        ',name,r,,charge,tight\n,Å é,"1,5",,\u22121,yes\n\n,b,"1,125",,2.0,\xa0NO\n',
    ],
)
def test_a_table_gives_the_same_values_however_it_was_saved(content):
    assert read(content).columns == VALUES


def test_rows_keep_the_numbers_that_a_spreadsheet_shows():
    assert read('sep=,\nTitle\n\nname,r\n"two\nlines",1\n\nb,2\n').lines == [4, 6]


@pytest.mark.parametrize("name", ["äa€d", "°\u2212-", "水ec"])
def test_short_utf8_is_not_taken_for_another_code_page(name):
    assert read(f"name;r\n{name};1,5\n").columns["name"] == [name]


def test_headers_match_loosely_but_an_exact_one_wins():
    schemas = {"T": {}, "t": {}, "wall_time": {}}
    assert list(read("t,T, Wall-Time\n1,2,3", schemas).columns) == ["t", "T", "wall_time"]
    assert "can mean 'ab' or 'AB'" in refusal("Ab\n1", {"ab": {}, "AB": {}})


@pytest.mark.parametrize(
    ("schema", "cells", "values"),
    [
        ({"type": "integer"}, ["2.0", "1e3", "", "9" * 20], [2, 1000, None, int("9" * 20)]),
        ({"type": "number"}, ["1.234,5", "1\xa0234,5", "2.000"], [1234.5, 1234.5, 2000.0]),
        ({"type": "integer"}, ["1,000,000", "2,000"], [1_000_000, 2000]),
        ({"type": "string"}, ["007", "1,50"], ["007", "1,50"]),
        ({"type": ["string", "integer", "null"]}, ["1", "007", "auto"], [1, "007", "auto"]),
        ({"type": "array"}, ["[1, 2]"], [[1, 2]]),
        ({"type": "object"}, ['{"a": 1}'], [{"a": 1}]),
        ({"enum": ["GFN2", 1]}, ["gfn2", "1", "other"], ["GFN2", 1, "other"]),
        ({"enum": ["Co", "CO"]}, ["CO", "Co", "co"], ["CO", "Co", "co"]),
        ({}, ["1", "", "2.0"], [1, None, 2]),
        ({}, ["1", "2,5"], [1.0, 2.5]),
        ({}, ["1.50", "a", "b"], ["1.50", "a", "b"]),
        ({}, ["007", "8"], ["007", "8"]),
        ({}, ["100,200,300"], ["100,200,300"]),
    ],
)
def test_cells_take_the_type_of_their_schema(schema, cells, values):
    content = "name;v\n" + "".join(f"a;{each}\n" for each in cells)
    assert repr(read(content, {**SCHEMAS, "v": schema}).columns["v"]) == repr(values)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("r\n1,5\n1,250\n", [1.5, 1.25]),
        ('r\n"1,5"\n', [1.5]),
        ("name,r\na,1.250\n", [1.25]),
        ("x;r\n0,5;1,250\n", [1.25]),
        ('x,r\n0.5,"1,250"\n', [1250]),
    ],
)
def test_the_rest_of_the_table_tells_decimals_from_thousands(content, values):
    assert read(content).columns["r"] == values


@pytest.mark.parametrize(
    "content",
    ["r\n1,000", "r\n1.000", 'name,r\na,"1,000"', "name;r\n0,5;1.000", "r\n1,000\n.5\n,5"],
)
def test_a_number_that_can_mean_two_things_is_refused(content):
    assert refusal(content).startswith("row 2, column r: '1")
    assert "can mean 1 or 1000" in refusal(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,charge\na,1\n\nb,1.5\n", "row 4, column charge: Give a whole number, not '1.5'."),
        ("r\nnan\n", "row 2, column r: Give a number"),
        ("r\n1e999\n", "row 2, column r: Give a number"),
        ("tight\nmaybe\n", "row 2, column tight: Give true or false"),
        ("name\n#DIV/0!\n", "row 2, column name: The spreadsheet saved the error"),
        ("name,chrage\na,1\n", "row 1, column B: There is no column 'chrage'. Did you mean"),
        ("name,notes\na,1\n", "`labels`"),
        ("r,R\n1,2\n", "row 1, column B: Column A is 'r' too"),
        ("name,,r\na,b,1\n", "row 2, column B: 'b' has no header"),
        ("name,r\na,1,5\n", "row 2, column C: '5' has no header"),
        ("r,charge\n1,5,\n2,1\n", "row 2: The header has 2 cells, but this row has 3"),
        ("name,r\na,1\nb\n", "row 3: The header has 2 cells, but this row has 1"),
        ('name,r\n"a,1\nb,2\n', "row 2: A quote"),
        ("a,1\nb,2\n", "row 1: The table has no header"),
        ("a,1\nname,r\nb,2\n", "row 1: This looks like a task"),
        ("name,x\na,1\nname,x\n", "row 3: This row repeats the header"),
        ("name,r\na,1\nb,2\nTotal,3\n", "row 4: This row is a total"),
        ("name,r\n,\n", "no rows"),
        ("", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0", "no table"),
    ],
)
def test_a_bad_table_is_refused_with_the_place_and_the_cause(content, message):
    assert message in refusal(content)


def test_a_task_may_be_called_total():
    assert read("name,r\na,1\nb,2\ntotal,4\n").lines == [2, 3, 4]


def test_bad_cells_are_listed_together_by_row():
    found = [each.split(":")[0] for each in refusal("r,charge\n1,a\nb,1\n").splitlines()]
    assert found == ["row 2, column charge", "row 3, column r"]


@pytest.mark.parametrize("cell", ["[NaN]", '["\\u0000"]', "[" * 5000, "{}"])
def test_json_that_is_no_storable_list_is_refused(cell):
    assert refusal(f"v\n{cell}", {"v": {"type": "array"}}).startswith("row 2, column v")


def test_too_many_rows_are_refused_before_the_rest_is_read():
    assert len(read("r\n1\n2\n", most_rows=2).lines) == 2
    assert "more than 2 rows" in refusal("r\n" + "1\n" * 100 + '"open', most_rows=2)


PIECES = [*SCHEMAS, *',;\t\n\r" .-e019', "1,000", "sep=", "\xa0", "\ufeff", "Total", "1e999"]


@given(st.binary() | st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_bytes_give_a_table_or_a_refusal(content):
    with suppress(Refused):
        table = read(content)
        assert {len(each) for each in table.columns.values()} == {len(table.lines)}


@given(
    rows=st.lists(
        st.tuples(
            st.text("ab é1,;\t\n\"'|", min_size=1).map(str.strip).filter(bool),
            st.floats(allow_nan=False, allow_infinity=False),
            st.integers(),
        ),
        max_size=8,
    ),
    separator=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_a_written_table_reads_back_the_same_in_any_dialect(
    rows, separator, mark, ending, quoting, encoding
):
    rows, text = [("first", 0.5, 0), *rows], io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerow(["name", "r", "charge"])
    writer.writerows((name, repr(r).replace(".", mark), charge) for name, r, charge in rows)
    columns = read(text.getvalue().encode(encoding)).columns
    assert list(zip(*columns.values(), strict=True)) == rows


@pytest.mark.parametrize("text", ["r;n\n1,10;0\n1,4O;0\nn/a;0\n", "r,n\n1.10,0\n1.4O,0\n"])
def test_a_slip_among_decimals_of_no_stated_type_is_refused(text):
    with pytest.raises(Refused, match="row 3, column r"):
        read(text, {"r": {}, "n": {}})
