import ast
import sys
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import providers.runner
from providers.runner.journal import Journal

notes = st.lists(st.tuples(st.sampled_from(["claim", "exit", "forget"]), st.sampled_from("abc")))


@settings(max_examples=50)
@given(notes, st.binary(max_size=20))
def test_what_was_synced_survives_a_torn_last_line(changes, tail):
    with tempfile.TemporaryDirectory() as folder:
        journal = Journal(f"{folder}/journal")
        for index, (kind, name) in enumerate(changes):
            journal.note(kind, name, {"n": index})
        journal.sync()
        with open(journal.path, "r+b") as file:
            file.seek(len(file.read().rstrip(b" ")))
            file.write(b'["exit","a",{"n"' + tail.replace(b"\n", b""))
        again = Journal(journal.path)
        assert (again.id, again.claims, again.exits) == (journal.id, journal.claims, journal.exits)


def test_the_runner_needs_only_the_standard_library_and_syntax_of_python_3_9():
    for path in Path(providers.runner.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 9))):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom) and not node.level:
                names = [node.module]
            assert {name.partition(".")[0] for name in names} <= sys.stdlib_module_names
