import pytest
from django.contrib import admin
from django.utils import timezone

from scheduler.actions import catalog
from scheduler.admin import records
from scheduler.models import (
    Attempt,
    Estimation,
    Event,
    Fit,
    Installation,
    Job,
    Package,
    Sample,
    State,
    Task,
    TimeMeasurement,
    Usage,
)
from tests.admin.pages import act, url_of
from tests.conftest import sh

pytestmark = pytest.mark.usefixtures("bench")

RECORDS = (Task, Attempt, Job, Event, Estimation, TimeMeasurement)


def submit(api, task):
    return Task.objects.get(pk=api.post("/api/v1/tasks/", task).json()["id"])


@pytest.fixture
def finished(admin_api, cycle):
    """A superuser's task, with a row of every kind."""
    catalog.apply({"launch_rules": [{"name": "timed", "seconds": "1"}]})
    Job.objects.create(resource_name="gone", native_id="1")
    downtime = {"resource": "bench", "starts_at": "2020-03-01 8:00", "ends_at": "2020-03-02 8:00"}
    catalog.apply({"downtimes": [downtime]})
    task = cycle.finish(submit(admin_api, sh(name="benzene")))
    catalog.apply({"fair_shares": [{"group": "lab"}]})
    now = timezone.now()
    Usage.objects.create(user=task.owner, core_seconds=1, at=now)
    learned = {"last_sample": 1, "runs": 1, "learned": "hush", "took": 0.1, "at": now}
    Fit.objects.update_or_create(package=Package.objects.get(name="sh"), defaults=learned)
    admin_api.post("/api/v1/workflows/", {"tasks": [sh(launch="manual")]})
    return task


def test_every_list_opens_searches_and_shows_a_row(admin_client, finished):
    for model in admin.site._registry:
        for query in ("", "?q=benzene", "?q=1", "?q=" + "9" * 30, "?q=%00"):
            assert admin_client.get(url_of(model) + query).status_code == 200
        row = model.objects.first()
        assert admin_client.get(url_of(model, "change", row.pk)).status_code == 200


def test_records_cannot_be_added_changed_or_deleted(admin_client, finished):
    for model in RECORDS:
        pk = model.objects.first().pk
        for address in (
            url_of(model, "add"),
            url_of(model, "change", pk),
            url_of(model, "delete", pk),
        ):
            assert admin_client.post(address, {"post": "yes"}).status_code == 403


def test_a_task_links_to_its_own_records(admin_client, admin_api, finished):
    other = submit(admin_api, sh())
    for model in (Attempt, Event, Estimation, TimeMeasurement):
        address = f"{url_of(model)}?task={finished.pk}"
        assert address in admin_client.get(url_of(Task, "change", finished.pk)).text
        rows = admin_client.get(address).context["cl"].result_list
        assert {row.task for row in rows} == {finished} != {other}


def test_staff_see_only_the_work_that_is_theirs_to_see(staff_client, api, finished):
    assert staff_client.get(url_of(Sample)).status_code == 403
    for model in (Task, Attempt, Event, Estimation, TimeMeasurement):
        assert "benzene" not in staff_client.get(url_of(model)).text
        row = model.objects.last()
        assert staff_client.get(url_of(model, "change", row.pk)).status_code == 302
    mine = submit(api, sh())
    assert list(staff_client.get(url_of(Task)).context["cl"].result_list) == [mine]


def test_only_superusers_read_a_launch(staff_client, admin_client, api, cycle):
    Installation.objects.update(env={"KEY": "hunter2"}, setup=["export B=hunter2"])
    address = url_of(Attempt, "change", cycle.finish(submit(api, sh())).attempts.get().pk)
    assert "hunter2" in admin_client.get(address).text
    page = staff_client.get(address)
    assert "/bin/sh -c true" in page.text and "hunter2" not in page.text


def test_staff_cannot_filter_by_a_launch(staff_client):
    assert staff_client.get(url_of(Attempt) + "?launch__icontains=hunter").status_code == 400


def test_states_change_through_actions(admin_client, api):
    task = submit(api, sh(launch="manual"))
    for action, state in [("start", "queued"), ("cancel", "cancelled"), ("retry", "queued")]:
        assert "1 task" in act(admin_client, Task, action, [task]).text
        assert Task.objects.get().state == state
    assert "No selected task" in act(admin_client, Task, "retry", [task]).text


def test_only_superusers_give_up_on_an_attempt(staff_client, admin_client, api, cycle):
    task = submit(api, sh())
    cycle.run("plan")
    act(staff_client, Task, "give_up", [task])
    assert Task.objects.get().state == State.SCHEDULED
    act(admin_client, Task, "give_up", [task])
    assert Attempt.objects.get().outcome == "lost"


def test_a_long_list_is_counted_only_so_far(admin_client, api, monkeypatch):
    monkeypatch.setattr(records, "MOST_COUNTED", 3)
    api.post("/api/v1/tasks/", [sh()] * 5)
    assert "Only the newest 3 are counted" in admin_client.get(url_of(Task)).text


def test_what_was_learned_is_not_shown(admin_client, finished):
    assert "hush" not in admin_client.get(url_of(Fit, "change", Fit.objects.first().pk)).text


def test_nobody_filters_by_what_was_learned(admin_client):
    assert admin_client.get(url_of(Fit) + "?learned__contains=h").status_code == 400
