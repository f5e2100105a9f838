import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from providers.interface import ProviderError
from scheduler.actions import survey
from scheduler.admin import resources
from scheduler.models import Attempt, Downtime, Job, Node, Pass, Resource
from tests.admin.pages import act, errors_of, save, url_of
from tests.api.clusters import real_cluster, start_by_hand, stored_cluster, stored_job
from tests.conftest import sh
from tests.live import until

pytestmark = pytest.mark.usefixtures("bench")


def page_of(row, page="change"):
    return url_of(type(row), page, row.pk)


@pytest.fixture
def _no_login(monkeypatch):
    monkeypatch.setattr(resources, "inspect_new", lambda: None)


@pytest.mark.on("ssh")
def test_a_host_added_by_the_form_shows_its_key_and_fingerprint(admin_client, place, tmp_path):
    typed = {f"ssh_{name}": value for name, value in place.sshd.settings.items()}
    saved = save(
        admin_client, url_of(Resource, "add"), typed | {"name": "far", "workdir": tmp_path}
    )
    far = Resource.objects.get(name="far")
    far.connection.close()
    assert far.ssh == place.sshd.settings and far.nodes.get().discovered
    page = admin_client.get(saved.url).text
    assert far.connection.public_key() in page and "SHA256:" in page


@pytest.mark.usefixtures("_no_login")
def test_ssh_settings_outlast_other_edits_and_go_when_emptied(admin_client):
    jump = "me@gate.invalid:2222\r\n[::1]\r\n{host: inner.invalid, key_file: /keys/inner}"
    typed = {"ssh_host": "far.invalid", "ssh_jump": jump, "ssh_second_factor": "on"}
    far = Resource.objects.get()
    save(admin_client, page_of(far), typed)
    before = Resource.objects.get().ssh
    assert [hop["host"] for hop in before["jump"]] == ["gate.invalid", "::1", "inner.invalid"]
    save(admin_client, page_of(far), {"ssh_user": "lab"})
    assert Resource.objects.get().ssh == before | {"user": "lab"}
    save(admin_client, page_of(far), dict.fromkeys([*typed, "ssh_user"], ""))
    assert Resource.objects.get().ssh == {}


@pytest.mark.usefixtures("_no_login")
def test_a_bad_ssh_setting_is_marked_on_its_field(admin_client):
    for field, value in [
        *(("host", "-oProxyCommand=x"), ("host", ""), ("port", 0), ("key_file", "id_rsa")),
        *(("host_key", "SHA256:abc"), ("jump", "a b"), ("jump", "{host: ")),
    ]:
        typed = {"name": "far", "ssh_host": "far.invalid", "ssh_user": "lab", f"ssh_{field}": value}
        form = save(admin_client, url_of(Resource, "add"), typed).context["adminform"].form
        assert list(form.errors) == [f"ssh_{field}"]


@pytest.mark.usefixtures("_no_login")
def test_staff_neither_read_nor_change_a_login_or_a_check(staff_client):
    ssh = {"host": "hunter2.invalid"}
    far = stored_cluster(ssh=ssh, checked={"state": "hunter2"})
    page = staff_client.get(page_of(far)).text
    assert "hunter2" not in page and "authorized_keys" not in page
    assert save(staff_client, page_of(far), {"ssh_host": "else.invalid"}).status_code == 302
    assert Resource.objects.get(pk=far.pk).ssh == ssh
    job = stored_job(far, "1", ours=True, script="hunter2")
    assert "hunter2" not in staff_client.get(page_of(job)).text
    assert staff_client.get(url_of(Job) + "?script__contains=h").status_code == 400
    for address in (page_of(far, "check"), page_of(job, "cancel"), page_of(job, "refresh")):
        assert (
            staff_client.get(address).status_code == staff_client.post(address).status_code == 403
        )


def test_the_add_page_explains_the_settings_of_every_provider(admin_client):
    page = admin_client.get(url_of(Resource, "add")).text
    assert "settings of direct" in page and "settings of slurm" in page and "max_waiting" in page


def test_a_large_cluster_is_saved_without_its_nodes(admin_client):
    far = stored_cluster(nodes=200)
    assert "high (up to 1 h)" in admin_client.get(page_of(far)).text
    assert save(admin_client, page_of(far), {"description": "Large"}).status_code == 302
    assert far.nodes.filter(discovered=True).count() == 200


def test_draining_wakes_the_planner_and_keeps_nodes_discovered(admin_client):
    nodes = stored_cluster().nodes.all()
    for action, enabled in [("drain", False), ("put_back", True)]:
        Pass.objects.update(due_at=1e12)
        assert "2 nodes" in act(admin_client, Node, action, nodes).text
        assert nodes.filter(enabled=enabled, discovered=True).count() == 2
        assert Pass.objects.get(name="plan").due_at == 0


def test_a_downtime_must_name_known_nodes(admin_client):
    typed = {"resource": stored_cluster().pk, "starts_at_0": "2030-03-01", "starts_at_1": "8:00"}
    typed |= {"ends_at_0": "2030-03-01", "ends_at_1": "17:00"}
    address = url_of(Downtime, "add")
    assert "no node 'c9'" in errors_of(save(admin_client, address, typed | {"nodes": "c9"}))[0]
    save(admin_client, address, typed | {"nodes": "c1\r\nc2"})
    assert Downtime.objects.get().nodes == ["c1", "c2"]


def test_the_first_page_tells_of_each_problem(admin_client):
    stored_cluster(problem="its host key has changed")
    stored_cluster("busy", put_off="too many jobs")
    stored_cluster("retired", problem="it is gone", enabled=False)
    page = admin_client.get("/admin/").text
    assert "it is gone" not in page
    assert "its host key has changed" in page and "too many jobs" in page


def test_the_page_of_a_check_refreshes_itself_until_it_is_done(admin_client):
    bench = Resource.objects.get()
    assert "not been checked" in admin_client.get(page_of(bench, "check")).text
    assert 'http-equiv="refresh"' in act(admin_client, Resource, "check_resources", [bench]).text
    finding = {"what": "Python", "ok": False, "words": "Name a newer one."}
    Resource.objects.update(checked={"state": "done", "findings": [finding]})
    page = admin_client.get(page_of(bench, "check")).text
    assert "1 thing to fix" in page and "Name a newer one." in page and "http-equiv" not in page
    assert "Waiting for" in admin_client.post(page_of(bench, "check"), follow=True).text


def test_lists_take_the_same_queries_however_long(admin_client):
    def queries(resource):
        with CaptureQueriesContext(connection) as made:
            for address in (url_of(Job), url_of(Node), page_of(resource, "racks")):
                assert admin_client.get(address).status_code == 200
        return len(made)

    few = queries(stored_job(stored_cluster(), "1").resource)
    large = stored_cluster("large", nodes=30)
    for number in range(30):
        stored_job(large, str(number))
    assert queries(large) == few


def test_a_cluster_is_asked_outside_the_write_lock(admin_client, monkeypatch):
    def take(provider):
        raise ProviderError(f"asked at depth {len(connection.atomic_blocks)}")

    monkeypatch.setattr(survey, "take", take)
    job, depth = stored_job(stored_cluster(), "1"), len(connection.atomic_blocks)
    for page in ("refresh", "cancel"):
        assert f"at depth {depth}." in admin_client.post(page_of(job, page), follow=True).text


def test_an_attempt_shows_its_job_and_script(admin_client, api, cycle):
    stored_cluster(settings={"packing": {"max": 0}})
    api.post("/api/v1/tasks/", sh(resource="far"))
    cycle.run("plan")
    Job.objects.update(script="#SBATCH --time=15")
    page = admin_client.get(page_of(Attempt.objects.get())).text
    assert page_of(Job.objects.get()) in page and "#SBATCH --time=15" in page


@pytest.mark.on("slurm")
def test_an_admin_finds_a_job_and_cancels_it_after_a_question(admin_client, place, tmp_path, cycle):
    with real_cluster(place, tmp_path):
        native_id = start_by_hand(place)
        cycle.run("watch")
        (job,) = admin_client.get(url_of(Job), {"q": f"far/{native_id}"}).context["cl"].result_list
        assert "Yes, cancel it" in admin_client.get(page_of(job, "cancel")).text
        assert place.shell(f"squeue -ho %j -j {native_id}") == "relax"
        admin_client.post(page_of(job, "cancel"))
        refresh = page_of(job, "refresh")
        until(lambda: "ended (cancelled)" in admin_client.post(refresh, follow=True).text)
