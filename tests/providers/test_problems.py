import errno
import os

import pytest

from providers.problems import cannot_write


@pytest.mark.parametrize("name", ["ENOSPC", "EDQUOT", "EROFS", "EACCES"])
def test_only_a_full_work_folder_calls_for_room(name):
    words = cannot_write(os.strerror(getattr(errno, name)))
    assert ("make room" in words) == (name in ("ENOSPC", "EDQUOT"))
