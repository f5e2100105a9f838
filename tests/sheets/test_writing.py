import csv
import io
import itertools
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import load_workbook

from scheduler.sheets import writing
from scheduler.sheets.writing import as_csv, as_xlsx


def csv_of(header, rows):
    return list(csv.reader(io.StringIO(b"".join(as_csv(header, rows)).decode(), newline="")))


@pytest.fixture
def xlsx(tmp_path):
    def write(header, rows):
        target = io.BytesIO()
        as_xlsx(header, rows, target, str(tmp_path))
        return io.BytesIO(target.getvalue())

    return write


def sheets_of(file):
    book = load_workbook(file)
    return [
        book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in book.sheet_names
    ]


def test_csv_has_plain_values_and_no_bom():
    row = [None, True, -1, 0.1 + 0.2, ["é"], "a;=1"]
    assert b"".join(as_csv(list("abcdef"), [row])).decode() == (
        'a,b,c,d,e,f\r\n,true,-1,0.30000000000000004,"[""é""]","a;=1"\r\n'
    )


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+A1", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_text_like_a_formula_gets_a_quote_in_csv(text):
    assert csv_of([text], [[text]]) == [[f"'{text}"]] * 2


def test_negative_numbers_get_no_quote_in_csv():
    assert csv_of(list("abc"), [[-1, -1e-9, "-2.5"]])[1] == ["-1", "-1e-09", "-2.5"]


def test_csv_is_streamed_in_chunks():
    assert 64_000 < len(next(as_csv(["n"], itertools.repeat([1])))) < 70_000


@given(st.lists(st.text(st.characters(codec="utf-8")), min_size=1, max_size=4))
def test_any_text_survives_csv(row):
    for text, cell in zip(row, csv_of(row, [row])[1], strict=True):
        assert cell in (text, f"'{text}")


def test_xlsx_keeps_types_and_leaves_no_files(xlsx, tmp_path):
    row = [None, True, -1, 1.5, {"a": 1}, 10**15 + 1, float("inf"), "\ud800"]
    values = ["", True, -1, 1.5, '{"a": 1}', "1000000000000001", "inf", "\\ud800"]
    assert sheets_of(xlsx(list("abcdefgh"), [row]))[0][1] == values
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    ["=1+1", "{=A1}", "https://a.example", "007", " a\0\x1b\r\n", "<r>&</r>", "_x0041_x0042_"],
)
def test_text_stays_as_it_is_in_xlsx(xlsx, text):
    file = xlsx([text], [[text]])
    assert sheets_of(file) == [[[text], [text]]]
    xml = zipfile.ZipFile(file).read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in xml and b"hyperlink" not in xml


def test_text_too_long_for_a_cell_says_that_it_was_cut(xlsx):
    [[_, [cell]]] = sheets_of(xlsx(["a"], [["😀" * 20_000]]))
    assert "cut from 20,000 characters" in cell and len(cell.encode("utf-16-le")) <= 2 * 32_767


def test_the_header_is_bold_and_frozen(xlsx):
    archive = zipfile.ZipFile(xlsx(["a"], []))
    assert b'state="frozen"' in archive.read("xl/worksheets/sheet1.xml")
    assert b"<b/>" in archive.read("xl/styles.xml")


def test_rows_past_the_limit_go_on_in_another_sheet(xlsx, monkeypatch):
    monkeypatch.setattr(writing, "SHEET_ROWS", 3)
    rows = [[1], [2], [3], [4]]
    assert sheets_of(xlsx(["n"], rows)) == [[["n"], [1], [2]], [["n"], [3], [4]]]
