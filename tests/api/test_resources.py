from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from scheduler.actions import catalog
from scheduler.catalog import documents
from scheduler.models import Downtime, Node, Resource
from scheduler.problems import Refused
from tests.api.clusters import stored_cluster, stored_job
from tests.conftest import sh

pytestmark = pytest.mark.usefixtures("bench")


def racks(api, name):
    return api.get(f"/api/v1/resources/{name}/racks/").json()["results"]


def test_nodes_are_filtered_by_resource_and_rack(api):
    stored_cluster(nodes=3), stored_cluster("other")
    found = api.get("/api/v1/nodes/?resource=FAR&rack=r1").json()["results"]
    assert [node["name"] for node in found] == ["c1", "c3"]


def test_only_a_node_in_service_has_free_cores(api):
    far, now = stored_cluster(nodes=5), timezone.now()
    stored_job(far, "1", ours=True, name="jf1", cores=2, nodes=["c1"])
    changes = [{"busy_cores": 1}, {"enabled": False}, {"state": "down"}, {"state": "unknown"}]
    for number, change in enumerate(changes, 1):
        Node.objects.filter(name=f"c{number}").update(**change)
    far.downtimes.create(nodes=["c5"], starts_at=now, ends_at=now + timedelta(hours=1))
    assert [
        (r["name"], r["cores"], r["our_cores"], r["free_cores"]) for r in racks(api, "far")
    ] == [
        ("r1", 24, 2, 5),
        ("r0", 16, 0, 0),
    ]


def test_tasks_on_a_workstation_count_as_our_cores(api, cycle):
    cycle.finish(api.post("/api/v1/tasks/", sh("sleep 600")).json(), "running")
    assert racks(api, "bench")[0]["our_cores"] == 1


def test_only_admins_check_a_resource_and_read_its_secrets(api, admin_api):
    url = "/api/v1/resources/bench/"
    assert api.post(f"{url}check/").status_code == 403
    answer = admin_api.post(f"{url}check/")
    assert (answer.status_code, answer.json()["state"]) == (202, "waiting")
    assert admin_api.get(url).json()["checked"] == Resource.objects.get().checked
    assert not {"ssh", "settings", "checked"} & api.get(url).json().keys()


def downtime_in_yaml(starts_at):
    entry = f"resource: bench\n  starts_at: {starts_at}\n  ends_at: 2040-01-01 00:00"
    return documents.load(f"downtimes:\n- {entry}")


@pytest.mark.parametrize(
    ("typed", "hour"),
    [
        ("2030-03-01 08:00", 7),
        ("2030-03-01 8:00", 7),
        ("2030-03-01T08:00:00Z", 8),
        ("2030-03-01 08:00 +02:00", 6),
    ],
)
def test_a_downtime_is_in_the_servers_zone_unless_it_names_one(admin_api, settings, typed, hour):
    settings.TIME_ZONE = "Europe/Berlin"
    entry = downtime_in_yaml(typed)["downtimes"][0]
    assert admin_api.post("/api/v1/downtimes/", entry).status_code == 201
    catalog.apply(downtime_in_yaml(typed))
    catalog.apply(documents.load(documents.dump(catalog.export())))
    moment = datetime(2030, 3, 1, tzinfo=UTC) + timedelta(hours=hour)
    assert Downtime.objects.get().starts_at == moment


@pytest.mark.parametrize(
    "typed",
    ["tomorrow", "01/03/2030", "2030-03-01", "2030-02-30 08:00", "2041-01-01 08:00", "5", "~"],
)
def test_a_downtime_with_a_bad_start_is_refused(admin_api, typed):
    document = downtime_in_yaml(typed)
    assert admin_api.post("/api/v1/downtimes/", document["downtimes"][0]).status_code == 400
    with pytest.raises(Refused, match="starts"):
        catalog.apply(document)
