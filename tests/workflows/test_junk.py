"""A valid workflow with junk put anywhere is accepted or refused, and never breaks the server."""

import copy
import json

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.workflows.conftest import settle, step

TEXT = {"name": "in.txt", "text": "{{ n }} {{ index }}", "as": "x", "fill": True}
TABLE = {"name": "t", "text": "n,data,l\n1,in,a\n", "labels": ["l"], "sheet": ""}
OVER = {"n": "1-2", "cores": [1], "name": ["x"], "data": [TEXT], "code": ["true"]}
RESULT = {"task": "a", "result": "answer"}
VALID = [
    {"name": "w", "priority": "low", "sweep": {"task": step("s {{ n }}"), "over": OVER}},
    {"sweep": {"task": step("s"), "table": TABLE | {"files": [TEXT | {"as": "in"}]}}},
    {"sweep": {"task": step("s", "{{ a }}{{ b }}"), "zip": {"a": [1], "b": "1"}}, "tags": ["t"]},
    {
        "tasks": [
            step("a", inputs={"data": TEXT}, params={"n": 1}, cores={"min": 1}, launch="manual"),
            step("b", "{{ r }}", params={"r": RESULT}, files=[{"task": "a", "path": "*"}]),
            step("c", each={"task": "a", "frames": "x", "best": 1, "input": "data"}, after=["b"]),
            step("d", each={"task": "c", "best": 1, "by": "answer"}, after_failures=True),
        ],
        "final": step("e", collect=["*"]),
    },
]
JUNK = [
    *(None, True, 0, -1, 2**63, 10**400, 1.5, 1e308, [], {}, [None], [[]], [{}], {"": None}),
    *("", " ", "a", "..", "/", "a\r\nb", '"', "é" * 200, "x" * 300, "\0", "\ud800", "[", "1-2"),
    *("1e99", "{{ n }}", "{{ code }}", "{{ nothing }}", "data", " data", "results.csv"),
    *({"file": "1.0"}, {"file": 2**62}, {"task": "a"}, {"task": "a", "path": "x"}, RESULT, TEXT),
    *({"over": {"method": [None]}}, {"min": 2**40}, {"name": "p", "text": "#!"}),
]
KEYS = [
    *("each", "sweep", "after", "final", "program", "files", "collect", "method", "wall_time"),
    *("memory_mb", "gpus", "name", "data", " data", "inputs.data", "Code", "run", "url", ""),
]


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@st.composite
def bodies(draw):
    body = json.loads(json.dumps(draw(st.sampled_from(VALID))))
    for _ in range(draw(st.integers(1, 2))):
        parent, key = draw(st.sampled_from(list(places(body))))
        if isinstance(parent, dict) and draw(st.integers(0, 3)) == 3:
            key = draw(st.sampled_from(KEYS))
        junk = copy.deepcopy(draw(st.sampled_from(JUNK)))
        parent[key] = [junk] if draw(st.integers(0, 3)) == 3 else junk
    return body


def post(api, path, body):
    return api.post(path, json.dumps(body), content_type="application/json")


@pytest.mark.parametrize("body", VALID)
def test_the_workflows_to_spoil_are_valid(api, bench, body):
    assert post(api, "/api/v1/workflows/", body).status_code == 201


@settings(max_examples=100, suppress_health_check=list(HealthCheck))
@given(bodies(), st.sampled_from(["step", "numbers", "params"]), st.sampled_from(JUNK))
@pytest.mark.usefixtures("bench")
def test_junk_in_any_field_gets_no_server_error(api, caplog, body, field, junk):
    with transaction.atomic():
        response = post(api, "/api/v1/workflows/", body)
        assert response.status_code in (201, 400)
        if response.status_code == 201:
            url = f"/api/v1/workflows/{response.json()['id']}/"
            settle()
            assert post(api, url + "start/", {field: junk}).status_code in (200, 400, 409)
            for path in ("results/", "results.csv", "files.zip"):
                assert api.get(url + path).getvalue()
        assert not [record for record in caplog.records if record.exc_info]
        transaction.set_rollback(True)
