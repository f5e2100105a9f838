import pytest

from providers.base import WithRunner
from providers.interface import ProviderError
from scheduler.models import Attempt, Job, PackLimit, Resource, Task
from tests.api.clusters import stored_cluster
from tests.conftest import sh

pytestmark = pytest.mark.usefixtures("bench")

FORM = "/packages/sh/"


def test_the_form_has_cluster_options_only_for_who_may_use_a_cluster(browser):
    assert "options.queue" not in browser.get(FORM).text
    stored_cluster(groups=["other"])
    assert "options.queue" not in browser.get(FORM).text
    Resource.objects.update(groups=[])
    assert "options.queue" in browser.get(FORM).text


def test_cluster_options_reach_the_task_and_its_page(browser):
    stored_cluster(nodes=3, settings={"templates": {"long": {}}})
    options = {"queue": "high", "account": "a1", "template": "long", "exclusive": True}
    typed = options | {"nodes": "c1, c2", "avoid_nodes": " c3"}
    page = browser.post(FORM, {f"options.{k}": v for k, v in typed.items()}, follow=True)
    assert Task.objects.get().options == options | {"nodes": ["c1", "c2"], "avoid_nodes": ["c3"]}
    assert "<dd>c1, c2</dd>" in page.text


@pytest.mark.parametrize(("name", "value"), [("nodes", "c9"), ("queue", "x"), ("account", "a b")])
def test_a_bad_cluster_option_is_marked_and_in_sight(browser, name, value):
    stored_cluster()
    form = browser.post(FORM, {f"options.{name}": value}).context["form"]
    assert list(form.errors) == [f"options.{name}"] and form.options_open()


@pytest.fixture
def asked(monkeypatch):
    """The files that were asked of a resource that stays silent."""
    paths = []

    def silence(self, address, path):
        paths.append(path)
        raise ProviderError("hunter2.invalid has not answered")

    monkeypatch.setattr(WithRunner, "open", silence)
    monkeypatch.setattr(WithRunner, "outputs", silence)
    return paths


@pytest.fixture
def running(api, cycle, asked):
    stored_cluster(settings={"packing": {"max": 0}})
    task = api.post("/api/v1/tasks/", sh(resource="far")).json()
    cycle.run("plan")
    Attempt.objects.update(phase="running", record={"first_core": 0})
    Job.objects.update(native_id="4711", state="running", pool="p", script="#SBATCH --time=15")
    Task.objects.update(state="running", requeues=2)
    return f"/tasks/{task['id']}/"


def test_a_task_shows_its_job_core_script_and_requeues(browser, running):
    page = browser.get(running).text
    for words in ("4711 · running · a pilot", "on c1, from core 0", "#SBATCH", "requeued 2 times"):
        assert words in page


def test_the_page_asks_a_silent_resource_once_and_a_troubled_one_never(browser, running, asked):
    assert "The log cannot be read now" in browser.get(running).text
    Resource.objects.update(problem="it is down")
    assert "The log cannot be read now" in browser.get(running).text
    assert asked == ["stdout"]


@pytest.mark.parametrize("part", ["stdout", "files/", "files/out"])
def test_rest_answers_503_and_tells_only_admins_why(api, admin_api, running, part):
    answer = api.get(f"/api/v1{running}{part}")
    assert (answer.status_code, answer.json()["errors"][0]["code"]) == (503, "resource_unavailable")
    assert "hunter2" not in answer.text
    assert "hunter2" in admin_api.get(f"/api/v1{running}{part}").text


def test_a_job_that_has_not_started_shows_no_node(browser, api, running):
    Job.objects.update(pool="", state="waiting")
    assert "on c1" not in browser.get(running).text
    assert api.get(f"/api/v1{running}").json()["attempts"][0]["allocations"][0]["node"] is None


def test_the_number_of_nodes_is_asked_where_a_limit_allows_several(browser):
    stored_cluster(trusted_groups=["lab"])
    assert "Number of nodes" not in browser.get(FORM).text
    PackLimit.objects.create(package="sh", max_cores=8, max_nodes=2)
    assert list(browser.post(FORM, {"nodes": 3}).context["form"].errors) == ["nodes"]
    for typed in ("", 2):
        browser.post(FORM, {"nodes": typed})
    assert list(Task.objects.order_by("id").values_list("nodes", flat=True)) == [None, 2]
