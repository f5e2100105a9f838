"""From finished runs to estimates, through the real cycle."""

import subprocess
from datetime import timedelta

import pytest
from django.utils import timezone

from scheduler.actions import catalog
from scheduler.models import Estimation, Fit, Resource, Sample, Task, Usage
from tests.conftest import sh

pytestmark = pytest.mark.usefixtures("bench")


@pytest.fixture(autouse=True)
def _no_rest(monkeypatch):
    monkeypatch.setattr("scheduler.cycle.fit.REST", 0)


def past(seconds, cores=1, code="true", **more):
    fields = {"package": "sh", "features": {}, "resource": "bench", "peak_memory_mb": 100} | more
    at = timezone.now() - timedelta(days=1)
    params = {"code": code}
    Sample.objects.create(
        **fields, params=params, cores=cores, seconds=seconds, cut_short=False, at=at
    )


def quoted(api, task):
    return api.post("/api/v1/quotes/", task).json()["options"][0]


def rule(seconds):
    catalog.apply({"launch_rules": [{"name": "guess", "package": "sh", "seconds": seconds}]})


def test_an_estimate_starts_from_the_formula_and_is_stored_with_its_error(api, cycle, user):
    assert quoted(api, sh("sleep 0.2"))["seconds"] is None
    rule("params.code | length * 10")
    task = cycle.finish(api.post("/api/v1/tasks/", sh("sleep 0.2")).json())
    row = Estimation.objects.get(task=task)
    assert (row.seconds, row.source) == (90, "launch rule 'guess'")
    assert 0.2 <= row.actual_seconds < 20 and row.error == 90 / row.actual_seconds - 1
    cycle.run("fit")
    option = quoted(api, sh("sleep 0.2"))
    assert option["seconds"] == pytest.approx(row.actual_seconds, rel=0.3)
    assert option["low"] < option["seconds"] < option["high"]
    assert option["source"].startswith("learned from 1 run")
    assert Usage.objects.get(user=user).core_seconds == pytest.approx(row.actual_seconds)


def test_a_formula_that_fails_says_so_and_stops_nothing(api, cycle):
    rule("100 / input_bytes")
    assert "'guess' fails for this task" in quoted(api, sh())["source"]
    assert cycle.finish(api.post("/api/v1/tasks/", sh()).json()).state == "completed"
    cycle.run("fit")
    assert quoted(api, sh())["source"].startswith("learned from 1 run; the formula")


def test_many_runs_are_fitted_in_another_process_and_give_cores_only_where_they_help(api, cycle):
    catalog.apply({"pack_limits": [{"package": "sh", "max_cores": 4}]})
    for size in (1, 2, 30, 100, 300, 1000, 3000):
        for cores in (1, 2, 4):
            past(20 + size / cores, cores, f"work {size}")
    cycle.run("fit")
    small, large = (quoted(api, sh(f"work {size}")) for size in (1.5, 2000))
    assert (Fit.objects.get().runs, small["cores"], large["cores"]) == (21, 1, 4)
    assert large["seconds"] == pytest.approx(520, rel=0.15)
    assert large["peak_memory_mb"]["median"] == pytest.approx(100, rel=0.1)


def test_a_fit_that_dies_falls_back_and_says_so(api, cycle, monkeypatch):
    def killed(*_):
        raise subprocess.CalledProcessError(-9, "python")

    monkeypatch.setattr("scheduler.estimation.apart.fit_apart", killed)
    for _ in range(25):
        past(50)
    cycle.run("fit")
    assert "only the latest runs" in Fit.objects.get().problem
    assert quoted(api, sh())["seconds"] == pytest.approx(50, rel=0.05)


def test_a_model_that_cannot_be_read_leaves_the_formula_until_it_is_fitted_anew(api, cycle):
    rule("7")
    past(50)
    cycle.run("fit")
    Fit.objects.update(learned="from another version")
    assert quoted(api, sh())["seconds"] == 7
    cycle.run("fit")
    assert quoted(api, sh())["seconds"] == pytest.approx(50, rel=0.3)


def test_queued_tasks_are_sorted_anew_by_what_is_learned(api, cycle):
    catalog.apply({"fair_shares": [{"max_cores": 1}]})
    long, short = api.post("/api/v1/tasks/", [sh("true 9000"), sh("true 20")]).json()
    for size in (10, 100, 1000, 10_000):
        past(size, code=f"true {size}")
    cycle.run("fit")
    cycle.run("plan")
    assert [Task.objects.get(pk=t["id"]).state for t in (long, short)] == ["queued", "scheduled"]


def test_waits_and_copy_times_are_learned_for_each_resource(cycle):
    for mb, wait in ((0, 50), (0, 60), (100, 70), (200, 5000)):
        size = {"input_bytes": mb << 20}
        past(9, 4, features=size, wait_seconds=wait, copy_seconds=2 + mb / 10)
    cycle.run("fit")
    learned = {"copy": 2, "copy_per_mb": 0.1, "prompt": 50, "waits": [[4, 65]]}
    assert Resource.objects.get(name="bench").delays == learned


def test_sorting_anew_does_not_hide_a_task_from_a_new_ban(api, cycle):
    task = api.post("/api/v1/tasks/", sh("true 9000")).json()
    past(9000, code="true 9000")
    ban = {"name": "no", "package": "sh", "parameter": "code", "value": "true 9000", "ban": True}
    catalog.apply({"launch_rules": [ban]})
    for kind in ("fit", "plan", "plan"):
        cycle.run(kind)
    assert Task.objects.get(pk=task["id"]).why[0] == "no_resource"


def test_a_package_that_cannot_be_fitted_at_all_says_so_and_stops_nothing(cycle, monkeypatch):
    monkeypatch.setattr("scheduler.estimation.fitting.fit", lambda *_: 1 / 0)
    past(50, copy_seconds=3)
    cycle.run("fit")
    assert "No model" in Fit.objects.get().problem
    assert Resource.objects.get(name="bench").delays["copy"] == 3
