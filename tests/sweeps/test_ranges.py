from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.problems import Refused
from scheduler.sweeps import frames, ranges


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1-3", [1, 2, 3]),
        ("0-1, 20 ,40–41", [0, 1, 20, 40, 41]),
        ("0-10:4", [0, 4, 8]),
        ("-2--1", [-2, -1]),
        ("1..2", [1, 2]),
        ("0.1-0.3:0.1", [0.1, 0.2, 0.3]),
        ("1e-3-3e-3:1e-3", [0.001, 0.002, 0.003]),
    ],
)
def test_a_range_includes_both_ends_and_is_exact(text, values):
    assert repr(ranges.values_of(ranges.parse(text))) == repr(values)


@pytest.mark.parametrize(
    "text", ["", "1-", "a-b", "3-1", "1-5:0", "0.5-2", "1,5-2,5", "1-2,", "1:5"]
)
def test_a_bad_range_is_refused(text):
    with pytest.raises(Refused):
        ranges.parse(text)


@given(st.text("0123456789-+.,:e "))
def test_any_text_is_refused_or_gives_as_many_values_as_were_counted(text):
    with suppress(Refused):
        spans = ranges.parse(text)
        assert ranges.size_of(spans) > 1000 or len(ranges.values_of(spans)) == ranges.size_of(spans)


@given(st.lists(st.tuples(st.integers(1, 4), st.sampled_from([b"", b"3", b"a title"])), max_size=5))
def test_frames_that_are_joined_split_into_the_same(shapes):
    made = [b"%d\n%s\n%s" % (atoms, title, b"H 0 0 0\n" * atoms) for atoms, title in shapes]
    lines = b"\n".join(made).splitlines(keepends=True)
    assert [frame.content for frame in frames.split(lines)] == made


@pytest.mark.parametrize("text", [b"2\n\nH 0 0 0\n", b"H 0 0 0\n", b"2\n\nH 0 0 0\n1\n\nH 0 0 0\n"])
def test_a_frame_that_is_cut_short_is_refused(text):
    with pytest.raises(Refused, match="Frame 1"):
        list(frames.split(text.splitlines(keepends=True)))


@pytest.mark.parametrize(
    "title",
    [
        b"  -5.25",
        b"0.5 -5.25D0",
        b" energy: -5.25 gnorm: 0.1",
        b"Coordinates from ORCA-job a E -5.25",
    ],
)
def test_an_energy_is_read_from_the_title_lines_of_crest_xtb_and_orca(title):
    assert frames.Frame(1, b"", title).energy == -5.25
