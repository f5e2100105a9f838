import pytest
from django.contrib.auth.models import Group

from scheduler.actions import catalog
from tests.conftest import sh

pytestmark = pytest.mark.usefixtures("bench")

NEW = {
    "packages": ({"name": "new", "command": ["true"], "seats": 2}, {"title": "New"}),
    "resources": ({"name": "new", "provider": "direct"}, {"enabled": False, "price": 0.05}),
    "nodes": ({"resource": "bench", "name": "n2", "cores": 2}, {"software": ["cuda"]}),
    "installations": ({"package": "sh", "resource": "bench", "version": "2"}, {"program": "/x"}),
    "pack-limits": ({"package": "new", "software": "cuda", "max_cores": 2}, {"max_cores": 3}),
    "launch-rules": ({"name": "new", "resource": "bench", "cores": 2}, {"order": 1}),
    "fair-shares": ({"group": "lab", "weight": 2}, {"max_cores": 8}),
}


@pytest.mark.parametrize("route", NEW)
def test_admins_write_and_users_read(api, admin_api, route):
    entry, change = NEW[route]
    url = f"/api/v1/{route}/"
    assert api.post(url, entry).status_code == 403
    one = f"{url}{admin_api.post(url, entry).json()['id']}/"
    assert admin_api.post(url, entry).status_code == 400
    assert (api.patch(one, change).status_code, api.delete(one).status_code) == (403, 403)
    changed = admin_api.patch(one, change).json()
    assert changed.items() >= (entry | change).items()
    assert admin_api.put(one, changed).status_code == 200
    assert api.get(one).json()["id"] in [each["id"] for each in api.get(url).json()["results"]]
    assert (admin_api.delete(one).status_code, api.get(one).status_code) == (204, 404)


def test_users_see_no_secrets(api, admin_api):
    secret = {"env": {"LICENCE": "hush"}, "setup": ["export KEY=hush"]}
    catalog.apply({"installations": [{"package": "sh", "resource": "bench", **secret}]})
    assert "hush" not in api.get("/api/v1/installations/").text
    assert "hush" in admin_api.get("/api/v1/installations/").text
    assert "settings" not in api.get("/api/v1/resources/bench/").json()


def test_a_limit_holds_for_the_next_task(api, admin_api, cycle):
    admin_api.post("/api/v1/pack-limits/", {"package": "SH", "max_cores": 3})
    task = api.post("/api/v1/tasks/", sh("echo answer $JOBFERRY_CORES")).json()
    assert cycle.finish(task).results == {"answer": 3}


def test_a_resource_in_use_is_neither_deleted_nor_moved_and_results_outlive_it(
    api, admin_api, cycle
):
    task = api.post("/api/v1/tasks/", sh("echo answer 1")).json()
    cycle.run("plan")
    assert admin_api.delete("/api/v1/resources/bench/").status_code == 409
    assert admin_api.patch("/api/v1/resources/bench/", {"workdir": "/else"}).status_code == 400
    cycle.finish(task)
    assert admin_api.delete("/api/v1/resources/bench/").status_code == 204
    assert admin_api.delete("/api/v1/packages/sh/").status_code == 204
    kept = api.get(f"/api/v1/tasks/{task['id']}/").json()
    assert (kept["results"], kept["attempts"][0]["resource"]) == ({"answer": 1}, "bench")


def test_users_read_only_the_shares_that_bear_on_them(api, admin_api):
    Group.objects.create(name="others")
    mine = [{}, {"user": "user"}, {"group": "lab"}]
    catalog.apply({"fair_shares": [*mine, {"user": "admin"}, {"group": "others"}]})
    every = admin_api.get("/api/v1/fair-shares/").json()["results"]
    assert api.get("/api/v1/fair-shares/").json()["results"] == every[:3]
    assert api.get(f"/api/v1/fair-shares/{every[3]['id']}/").status_code == 404
    assert admin_api.post("/api/v1/fair-shares/", {}).status_code == 400
