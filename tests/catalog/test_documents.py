import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.actions import catalog
from scheduler.catalog import documents, package
from scheduler.problems import Refused

MANUAL = (Path(__file__).parents[2] / "docs" / "packages.md").read_text()
TEXT = st.text(st.characters(exclude_categories=["Cs", "Cc"], include_characters="\n\t"))
DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**9), 10**9) | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["a", "on", "1"]), inner),
    max_leaves=10,
)


@given(DATA)
def test_what_is_dumped_loads_the_same(data):
    assert documents.load(documents.dump(data)) == data


def test_versions_dates_and_keys_stay_text():
    loaded = documents.load("{version: 6.10, at: 2024-01-02, on: 1}")
    assert loaded == {"version": "6.10", "at": "2024-01-02", "on": 1}


@pytest.mark.parametrize(
    ("source", "message"),
    [("a: 1\na: 2", "given twice"), ("a: [", "not valid YAML"), ("a: !!set {b}", "not set")],
)
def test_a_faulty_document_is_refused_with_the_cause(source, message):
    with pytest.raises(Refused, match=message):
        documents.load(source)


def test_each_bundled_package_has_a_pack_limit():
    def listed(section, key):
        return {entry[key] for each in documents.bundled() for entry in each.get(section, [])}

    assert listed("packages", "name") <= listed("pack_limits", "package")


def test_the_example_in_the_manual_applies(db):
    catalog.apply({"resources": [{"name": "local", "nodes": [{"name": "n1", "cores": 1}]}]})
    example, *_ = re.findall(r"```yaml\n(.*?)```", MANUAL, re.S)
    assert catalog.apply(documents.load(example))["installations"] == 1


def test_the_manual_names_every_field():
    parts = [package.Package, package.Method, *package.Part.__subclasses__()]
    fields = {field.alias or name for part in parts for name, field in part.model_fields.items()}
    assert {name for name in fields if f"`{name}`" not in MANUAL} == set()
