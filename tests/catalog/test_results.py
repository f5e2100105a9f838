from contextlib import nullcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.catalog import results
from scheduler.catalog.package import Package
from tests.catalog.bundled import DEFINITIONS, bundled

ENERGY = {"energy": {"pattern": r"^E = (\S+)"}}


def read(files, **fields):
    spec = Package.model_validate({"name": "p", "command": ["p"], "results": ENERGY, **fields})
    return results.read(spec, {}, files, lambda path: nullcontext(files[path]))


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_the_last_match_is_the_result(numbers):
    output = "".join(f"E = {number!r}\n" for number in numbers).encode()
    assert read({"stdout": output}).results == {"energy": numbers[-1]}


def test_a_fortran_exponent_is_a_number():
    assert read({"stdout": b"\xff\nE = -1.5D-02"}).results == {"energy": -0.015}


@pytest.mark.parametrize("last", [b"NaN", b"********", b"inf"])
def test_an_unreadable_last_value_is_not_replaced_by_an_earlier_one(last):
    assert read({"stdout": b"E = 1\nE = " + last}).results == {}


def test_a_required_result_that_is_absent_is_named():
    required = {"energy": {"pattern": "E", "file": "*.out", "required": True}}
    assert "energy" in read({"stdout": b"E"}, results=required).absence


@pytest.mark.parametrize(
    ("pattern", "quote"), [("cycles", "** too many cycles **"), ("(?P<value>too many)", "too many")]
)
def test_a_failure_quotes_the_output_and_leaves_no_results(pattern, quote):
    check = {"file": "*.out", "pattern": pattern, "reason": "It gave up."}
    files = {"stdout": b"E = 1", "work/a.out": b"a\n ** too many  cycles **\nb"}
    assert read(files, fails_on=[check]) == results.Reading({}, f"It gave up: {quote}", "")


def test_a_missing_last_line_is_a_failure():
    check = {"pattern": "DONE", "missing": True, "reason": "It did not end"}
    assert read({"stdout": b"E = 1"}, fails_on=[check]).absence == "It did not end."
    assert read({"stdout": b"E = 1\nDONE"}, fails_on=[check]).results == {"energy": 1}


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (b"Step E\n0 1.5\nWARNING: hot in here\nat 5\n10 2.5\nend", {"e": 2.5}),
        (b"Step E\n0 1.5\nend\nStep T\n10 300\nend", {}),
        (b"10 2.5\nend", {}),
    ],
)
def test_a_column_is_found_by_the_heading_of_its_own_table(output, expected):
    column = {"e": {"pattern": r"^(?P<row>.*)\nend", "column": "E"}}
    assert read({"stdout": output}, results=column).results == expected


@pytest.mark.parametrize("name", sorted(DEFINITIONS))
@given(output=st.binary())
def test_no_output_breaks_the_reading_of_a_bundled_package(name, output):
    paths = ["stdout", "stderr", "work/a.out", "work/md.log"]
    assert not results.read(bundled(name), {}, paths, lambda _: nullcontext(output)).results
