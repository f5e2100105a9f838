import json

import pytest
from django.contrib.auth.models import Group, Permission
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rest_framework.test import APIClient

from scheduler.actions import catalog
from scheduler.actions.request import TaskRequest
from scheduler.models import Event, File, Lane, Task, User
from tests.conftest import bench_catalog, client_of, sh

pytestmark = pytest.mark.usefixtures("bench")
TASKS = "/api/v1/tasks/"
TEXT = {"name": "a", "text": "x"}


def error(response, status=400):
    assert response.status_code == status, response.content
    first = response.json()["errors"][0]
    return first["attr"], first["detail"]


@pytest.mark.parametrize(
    ("task", "field", "cause"),
    [
        ({}, "package", "required"),
        ({"package": "xtbb"}, "package", "Did you mean 'xtb'?"),
        ({"package": "script"}, "package", "Only superusers"),
        ({"package": "sh", "params": {"cod": "x"}}, "params.cod", "Did you mean 'code'?"),
        ({"package": "sh", "params": {"code": 5}}, "params.code", "not of type 'string'"),
        ({"package": "xtb"}, "inputs.geometry", "needs the input"),
        (sh("a\0b"), "params.code", "NUL"),
        (sh(core=2), "core", "Did you mean 'cores'?"),
        (sh(method="x"), "method", "no method 'x'"),
        (sh(inputs={"date": TEXT}), "inputs.date", "Did you mean 'data'?"),
        (sh(inputs={"data": {"file": 999}}), "inputs.data.file", "no file 999"),
        (sh(inputs={"data": {"text": "x"}}), "inputs.data", "`name`"),
        (
            sh(inputs={"data": {**TEXT, "as": "../x"}}),
            "inputs.data.as",
            "stays in the task's folder",
        ),
        (sh(files=[TEXT, {**TEXT, "as": "a/b"}]), "inputs", "need the name 'a'"),
        (sh(cores=2), "cores", "more than the default pack limit (1 core, 1 node)"),
        (sh(cores=0), "cores", "1 or more"),
        (sh(cores={"min": 3, "max": 2}), "cores", "at least"),
        (sh(memory_mb=5000), "memory_mb", "its largest node has 4000"),
        (sh(gpus=1), "gpus", "GPUs"),
        (sh(version="9"), "version", "version 9 is not installed"),
        (sh(resource="bensh"), "resource", "Did you mean 'bench'?"),
        (sh(options={"nodes": ["n9"]}), "options.nodes", "no node 'n9'"),
        (sh(priority="urgent"), "priority", "an admin grants"),
        (sh(project="others"), "project", "no project"),
        (sh(wall_time=-1), "wall_time", "greater than"),
    ],
)
def test_a_bad_task_is_refused_by_field_and_cause_and_nothing_is_stored(api, task, field, cause):
    catalog.apply({"packages": [{"name": "xtb", "inputs": {"geometry": {}}, "command": ["xtb"]}]})
    attr, detail = error(api.post(TASKS, task))
    assert attr == field and cause in detail
    assert error(api.post(TASKS, [sh(files=[TEXT]), task]))[0] == f"1.{field}"
    assert not any(model.objects.exists() for model in (Task, File, Event, Lane))


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["data", "code", "file", "name", "text", "min", "as"]), inner
        )
    ),
    max_leaves=5,
)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(st.sampled_from(sorted(TaskRequest.model_fields)), anything, max_size=2))
def test_no_body_gives_a_server_error(api, fields):
    body = json.dumps({"package": "sh", **fields})
    assert api.post(TASKS, body, content_type="application/json").status_code in (201, 400)


@pytest.mark.parametrize(
    "body", ["{", "[" * 100_000, '{"package":"sh","metadata":' + '{"a":' * 50 + "1" + "}" * 51]
)
def test_broken_or_deep_json_is_refused(api, body):
    assert error(api.post(TASKS, body, content_type="application/json"))


def test_limits_of_size_are_stated(api, settings):
    settings.MOST_TASKS_IN_REQUEST = 2
    assert "at most 2 tasks" in error(api.post(TASKS, [sh()] * 3))[1]
    assert "at most 64 MB" in error(api.post(TASKS, sh(), CONTENT_LENGTH=str(65 << 20)), 413)[1]


def test_every_field_of_the_contract_is_kept(api, user):
    user.user_permissions.add(Permission.objects.get(codename="submit_urgent"))
    fields = {
        "name": "n",
        "outputs": ["*.xyz"],
        "cores": {"min": 1, "max": 4},
        "nodes": 1,
        "memory_mb": 10,
        "gpus": 0,
        "wall_time": 60,
        "resource": "bench",
        "retries": 2,
        "options": {"queue": "q", "exclusive": True},
        "preemptible": True,
        "priority": "urgent",
        "not_before": 5,
        "deadline": 99,
        "launch": "manual",
        "project": "lab",
        "tags": ["t"],
        "metadata": {"portal": {"id": 7}},
    }
    made = api.post(TASKS, {"package": "SH", **fields}).json()
    stored = api.get(f"{TASKS}{made['id']}/").json()
    assert {name: stored[name] for name in fields} == fields
    assert (stored["package"], stored["params"], stored["state"]) == (
        "sh",
        {"code": "true"},
        "defined",
    )
    moving = dict.fromkeys(["times", "start", "finish", "meets_deadline"])
    assert made | moving == stored | moving


def test_a_key_gives_the_same_answer_and_refuses_another_body(api, admin_api):
    key = {"HTTP_IDEMPOTENCY_KEY": "k"}
    first, again = api.post(TASKS, sh(), **key), api.post(TASKS, sh(), **key)
    assert (again.status_code, again.json(), Task.objects.count()) == (201, first.json(), 1)
    assert "another request" in error(api.post(TASKS, sh("other"), **key), 409)[1]
    assert admin_api.post(TASKS, sh(), **key).json()["id"] != first.json()["id"]


def test_what_belongs_to_another_user_is_a_404_unless_a_project_shares_it(api, lab):
    private, shared = api.post(
        TASKS, [sh(inputs={"data": TEXT}), sh(project="lab", files=[TEXT | {"name": "b"}])]
    ).json()
    colleague = User.objects.create_user("colleague")
    colleague.groups.add(lab)
    other, upload = client_of(colleague), private["inputs"]["data"]["file"]
    for path in ("", "stdout", "stderr", "files/", "files/a"):
        assert other.get(f"{TASKS}{private['id']}/{path}").status_code == 404
    for verb in ("cancel", "start", "retry"):
        assert other.post(f"{TASKS}{private['id']}/{verb}/").status_code == 404
    assert other.get(f"/api/v1/files/{upload}/content").status_code == 404
    assert error(other.post(TASKS, sh(inputs={"data": {"file": upload}})))
    assert other.get(f"/api/v1/files/{shared['files'][0]['file']}/content").getvalue() == b"x"
    assert other.get(TASKS).json()["results"] == []
    assert [t["id"] for t in other.get(TASKS + "?all=true").json()["results"]] == [shared["id"]]
    assert {e["task"] for e in other.get("/api/v1/events/").json()["results"]} == {shared["id"]}


@pytest.mark.parametrize("header", ["", "Bearer wrong"])
@pytest.mark.parametrize("path", ["tasks/", "events/", "packages/", "tasks/1/stdout", "files/1/"])
def test_a_stranger_gets_a_401(header, path):
    assert error(APIClient().get(f"/api/v1/{path}", HTTP_AUTHORIZATION=header), 401)


def test_a_resource_that_does_not_confine_is_for_superusers_and_trusted_groups(
    api, admin_api, user
):
    document = bench_catalog(confine=False)
    catalog.apply(document)
    assert "cannot fully confine" in error(api.post(TASKS, sh()))[1]
    assert admin_api.post(TASKS, sh()).status_code == 201
    user.groups.add(Group.objects.create(name="trusted"))
    document["resources"][0]["trusted_groups"] = ["trusted"]
    catalog.apply(document)
    assert api.post(TASKS, sh()).status_code == 201


def test_a_change_in_the_wrong_state_is_a_409(api):
    url = f"{TASKS}{api.post(TASKS, sh()).json()['id']}/"
    statuses = [
        api.post(f"{url}{v}/").status_code for v in ("start", "retry", "cancel", "cancel", "retry")
    ]
    assert statuses == [409, 409, 200, 409, 200]


def test_lists_are_paged_and_filtered_with_a_fixed_number_of_queries(
    api, django_assert_max_num_queries
):
    made = api.post(TASKS, [sh()] * 30 + [sh(launch="manual")]).json()
    seen, url = [], TASKS + "?state=queued&limit=20"
    while url:
        with django_assert_max_num_queries(6):
            page = api.get(url).json()
        seen, url = seen + [task["id"] for task in page["results"]], page["next"]
    assert seen == [task["id"] for task in made[-2::-1]]
    assert error(api.get(TASKS + "?state=done"))[0] == "state"


def test_the_event_feed_goes_on_from_its_cursor(api):
    made = api.post(TASKS, [sh()] * 5).json()
    first = api.get("/api/v1/events/?limit=3").json()
    rest = api.get(f"/api/v1/events/?after={first['cursor']}").json()
    assert [e["task"] for e in first["results"] + rest["results"]] == [t["id"] for t in made]
    end = api.get(f"/api/v1/events/?after={rest['cursor']}").json()
    assert end == {"results": [], "cursor": rest["cursor"]}


def test_an_unknown_route_answers_in_the_same_format(api):
    assert "end with a slash" in error(api.post("/api/v1/tasks", sh()), 404)[1]


def test_a_package_whose_commands_are_all_in_methods_needs_one(api):
    catalog.apply({"packages": [{"name": "sh", "methods": {"a": {"command": ["true"]}}}]})
    assert error(api.post(TASKS, {"package": "sh"})) == ("method", "Choose a method: a.")
