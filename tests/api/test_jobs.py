from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from scheduler.models import Job, Resource
from tests.api.clusters import (
    break_command,
    real_cluster,
    start_by_hand,
    stored_cluster,
    stored_job,
)
from tests.conftest import client_of, sh
from tests.live import until

pytestmark = pytest.mark.usefixtures("bench")

JOBS = "/api/v1/jobs/"


def listed(api, **query):
    return [job["id"] for job in api.get(JOBS, query).json()["results"]]


def detail_of(answer):
    return answer.status_code, answer.json()["errors"][0]["detail"]


@pytest.fixture
def known():
    far, old = stored_cluster(), stored_cluster("old", provider="pbs")
    return {
        "first": stored_job(far, "77", state="ended", owner="u1").pk,
        "again": stored_job(far, "77", owner="u2").pk,
        "longer": stored_job(far, "770", name="77").pk,
        "ours": stored_job(far, "78", ours=True, name="jfabc", state="waiting").pk,
        "part": stored_job(far, "79_[1-9:2]").pk,
        "pbs": stored_job(old, "77.head").pk,
    }


def test_jobs_are_filtered(api, known):
    for query, names in [
        ({"resource": "OLD"}, "pbs"),
        ({"resource": "none"}, ""),
        ({"state": "ended,waiting"}, "ours first"),
        ({"owner": "u2"}, "again"),
        ({"ours": "true"}, "ours"),
        ({"ours": "false", "native_id": "77"}, "again first"),
    ]:
        assert listed(api, **query) == [known[name] for name in names.split()]
    for bad in ({"state": "runing"}, {"ours": "maybe"}, {"owner": "\0"}, {"find": "\0"}):
        assert api.get(JOBS, bad).status_code == 400


def test_a_job_is_found_by_its_id_name_or_address(api, known):
    for text, names in {
        " 77 ": "pbs again first",
        "far/77": "again first",
        "OLD:77": "pbs",
        "77.head": "pbs",
        "77.head.example.org": "pbs",
        "77.other": "",
        "79": "part",
        "79_[1-9:2]": "part",
        "jfabc": "ours",
        f"http://localhost:8000/admin/scheduler/job/{known['ours']}/change/?x=77": "ours",
        f"/api/v1/jobs/{known['pbs']}/": "pbs",
        "https://portal.example.org/api/v1/jobs/770/": "longer",
        "https://portal.example.org/show?cluster=far&jobid=770": "longer",
        "https://portal.example.org/": "",
        "http://[": "",
        "/a/%00": "",
        "far/": "",
    }.items():
        assert listed(api, find=text) == [known[name] for name in names.split()], text


@pytest.mark.parametrize(
    "fields",
    [{}, {"groups": ["lab"]}, {"groups": ["other"]}, {"protections": []}]
    + [{"protections": [], "trusted_groups": ["lab"]}],
)
def test_a_user_reads_the_jobs_of_just_the_resources_that_take_their_tasks(api, fields):
    job = stored_job(stored_cluster(**fields), "1")
    usable = api.post("/api/v1/tasks/", sh(resource="far")).status_code == 201
    assert listed(api) == [job.pk] * usable
    assert api.get(f"{JOBS}{job.pk}/").status_code == (200 if usable else 404)


def test_a_job_outlives_its_resource(admin_api, known):
    Resource.objects.get(name="old").delete()
    assert listed(admin_api, find="old/77") == [known["pbs"]]
    assert admin_api.post(f"{JOBS}{known['pbs']}/refresh/").status_code == 409


def test_only_admins_refresh_and_cancel(api, known):
    for verb in ("refresh", "cancel"):
        assert api.post(f"{JOBS}{known['again']}/{verb}/").status_code == 403


def test_lists_take_the_same_queries_however_long(api):
    def queries():
        with CaptureQueriesContext(connection) as made:
            for route in ("jobs/", "nodes/", "resources/", "resources/far/racks/"):
                assert api.get(f"/api/v1/{route}").status_code == 200
        return len(made)

    stored_job(stored_cluster(), "1")
    few, large = queries(), stored_cluster("large", nodes=30)
    for number in range(30):
        stored_job(large, str(number))
    assert queries() == few


@pytest.fixture
def far(place, tmp_path, cycle):
    with real_cluster(place, tmp_path) as resource:
        yield resource


@pytest.fixture
def by_hand(far, place, cycle):
    native_id = start_by_hand(place)
    running = Job.objects.filter(native_id=native_id, state="running")
    return until(lambda: cycle.run("watch") or running.first())


@pytest.mark.on("slurm")
def test_a_job_started_by_hand_holds_cores_until_an_admin_cancels_it(admin_api, by_hand):
    url = f"{JOBS}{by_hand.pk}/"
    job = admin_api.post(f"{url}refresh/").json()
    assert (job["name"], job["ours"], job["nodes"]) == ("relax", False, ["n1"])
    racks = admin_api.get("/api/v1/resources/far/racks/").json()["results"]
    assert [(r["name"], r["busy_cores"], r["free_cores"]) for r in racks] == [
        ("rack1", 3, 5),
        ("rack2", 0, 4),
    ]
    assert admin_api.post(f"{url}cancel/").status_code == 200
    until(lambda: admin_api.post(f"{url}refresh/").json()["fate"] == "cancelled")
    assert admin_api.post(f"{url}cancel/").status_code == 409


@pytest.mark.on("slurm")
def test_a_cancel_spares_a_newer_job_with_the_same_id(admin_api, by_hand, place):
    Job.objects.filter(pk=by_hand.pk).update(submitted_at=F("submitted_at") - timedelta(days=9))
    assert admin_api.post(f"{JOBS}{by_hand.pk}/cancel/").status_code == 409
    assert place.shell(f"squeue -ho %T -j {by_hand.native_id}") == "RUNNING"
    assert len(listed(admin_api, find=by_hand.native_id)) == 2


@pytest.mark.on("slurm")
def test_a_refusal_and_a_silence_are_told_in_words(admin_api, by_hand, tmp_path):
    break_command(tmp_path, "scancel", "Access/permission denied")
    status, words = detail_of(admin_api.post(f"{JOBS}{by_hand.pk}/cancel/"))
    assert status == 409 and "refused to cancel" in words and "permission denied" in words
    break_command(tmp_path, "squeue", "Unable to contact slurm controller")
    status, words = detail_of(admin_api.post(f"{JOBS}{by_hand.pk}/refresh/"))
    assert status == 503 and "Unable to contact" in words
    assert Job.objects.get(pk=by_hand.pk).state == "running"


@pytest.mark.on("slurm")
def test_our_job_shows_its_script_to_who_sees_its_task_and_can_be_cancelled(
    api, admin_api, far, cycle, lab
):
    task = api.post("/api/v1/tasks/", sh("sleep 600", resource="far")).json()
    job = cycle.finish(task, "running").attempts.get().job
    url = f"{JOBS}{job.pk}/"
    own = api.get(url).json()
    assert own["tasks"] == [task["id"]] and "#SBATCH" in own["script"]
    other = client_of(lab.user_set.create(username="other")).get(url).json()
    assert (other["tasks"], other["script"]) == ([], None)
    nodes = api.get("/api/v1/nodes/?resource=far").json()["results"]
    assert {n["name"]: n["our_cores"] for n in nodes if n["our_cores"]} == {own["nodes"][0]: 1}
    admin_api.post(f"{url}refresh/")
    assert Resource.objects.get(pk=far.pk).status_at is None
    assert admin_api.post(f"{url}cancel/").status_code == 200
    assert "cancelled from outside" in cycle.finish(task).reason
