import posixpath
import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.catalog import paths

NAMES = st.text("ab.-+@/\\ $é\n", min_size=1)


@given(NAMES)
def test_an_accepted_path_stays_in_the_folder(name):
    with suppress(ValueError):
        path = paths.check_relative(name)
        assert posixpath.normpath(f"/task/{path}") == f"/task/{path}"


@pytest.mark.parametrize("name", ["", ".", "/etc/x", "a/../../b", "..\\b", "a\nb", "é" * 128])
def test_a_path_that_cannot_be_in_the_folder_is_refused(name):
    with pytest.raises(ValueError, match="must|at most"):
        paths.check_relative(name)


@given(NAMES)
def test_a_plain_name_means_nothing_to_a_shell(name):
    assert re.fullmatch(r"[\w./][\w.+/-]*", paths.plain(name), re.ASCII)


@given(NAMES)
def test_a_name_never_reads_as_an_option(name):
    assert paths.as_argument(name)[0] not in "-+@"
