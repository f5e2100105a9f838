"""Quotes with times and costs, deadlines, preemption, seats, and why a task waits."""

import pytest
from django.contrib.auth.models import Permission
from pytest import approx  # noqa: PT013

from scheduler.actions import catalog
from scheduler.models import Event, Lane, Resource, Task, Workflow
from tests.conftest import bench_catalog, sh

pytestmark = pytest.mark.usefixtures("bench")


@pytest.fixture(autouse=True)
def _timed(bench):
    """A task takes as many seconds as its code has characters, times ten."""
    rule = {"name": "timed", "package": "sh", "seconds": "params.code | length * 10"}
    catalog.apply({"launch_rules": [rule], "pack_limits": [{"package": "sh", "max_cores": 4}]})
    Resource.objects.update(price=36)


def submit(api, *args, **fields):
    answer = api.post("/api/v1/tasks/", sh(*args, **fields))
    assert answer.status_code == 201, answer.json()
    return answer.json()


def test_a_quote_and_why_count_what_runs_and_what_waits(api, cycle):
    cycle.finish(submit(api, "sleep 1000", cores=4), "running")
    waiting = [submit(api, cores=4) for _ in range(2)]
    cycle.run()
    why = api.get(f"/api/v1/tasks/{waiting[1]['id']}/why/").json()
    assert (why["start"], why["finish"]) == approx((140, 180), abs=15)
    assert why["resources"] == [
        {
            "resource": "bench",
            "reason": "it waits for 4 free cores on bench",
            "limit": "the pack limit for sh (4 cores, 1 node)",
            "rule": "timed",
        }
    ]
    (option,) = api.post("/api/v1/quotes/", sh("sleep 2000", cores=4)).json()["options"]
    assert (option["start"], option["finish"]) == approx((180, 280), abs=15)
    assert (option["seconds"], option["core_hours"], option["cost"]) == approx((100, 1 / 9, 4))


def test_a_workflow_is_quoted_with_nothing_stored(api):
    scan = sh(name="scan", after=["prepare"], sweep={"over": {"code": ["1234"] * 800}})
    steps = [sh(name="prepare"), scan, sh("12", name="merge", after=["scan"])]
    answer = api.post("/api/v1/quotes/", {"tasks": steps}).json()
    assert (answer["tasks"], answer["start"], answer["finish"]) == (802, 0, approx(8060, rel=0.01))
    assert answer["cost"] == approx(320.6) == answer["resources"][0]["cost"]
    assert [(s["name"], s["start"]) for s in answer["steps"][:2]] == [("prepare", 0), ("scan", 40)]
    assert not (Task.objects.exists() or Workflow.objects.exists() or Lane.objects.exists())


def test_the_critical_path_starts_first(api, cycle):
    steps = [sh("true", name=name, cores=4) for name in ("side", "first")]
    api.post("/api/v1/workflows/", {"tasks": [*steps, sh(name="second", after=["first"])]})
    cycle.run("plan")
    assert Task.objects.get(state="scheduled").name == "first"


def test_the_answer_says_whether_a_deadline_can_be_met_and_a_risk_raises_one_event(api, cycle):
    cycle.finish(submit(api, "sleep 1000", cores=4), "running")
    late, fine = submit(api, deadline=90), submit(api, deadline=900, not_before=300)
    assert (late["meets_deadline"], fine["meets_deadline"]) == (False, True)
    assert (fine["start"], fine["finish"]) == approx((300, 340), abs=5)
    whole = api.post("/api/v1/workflows/", {"tasks": [sh(deadline=5000)]}).json()
    assert whole["meets_deadline"] is True
    cycle.run("warn")
    cycle.run("warn")
    events = [e for e in api.get("/api/v1/events/").json()["results"] if e["kind"] == "deadline"]
    assert [(e["task"], e["state"]) for e in events] == [(late["id"], "at_risk")]
    assert api.get(f"/api/v1/tasks/{late['id']}/").json()["meets_deadline"] is False
    Task.objects.filter(pk=late["id"]).update(deadline=0)
    cycle.run("warn")
    assert Event.objects.latest("id").state == "missed"


def test_an_urgent_task_preempts_and_the_victim_runs_again_at_no_cost(api, user, cycle):
    user.user_permissions.add(Permission.objects.get(codename="submit_urgent"))
    kept = cycle.finish(submit(api, "sleep 1000", cores=2), "running")
    victim = cycle.finish(submit(api, "sleep 1000", cores=2, preemptible=True), "running")
    urgent = submit(api, cores=2, priority="urgent", deadline=60)
    assert urgent["meets_deadline"] and cycle.finish(urgent).state == "completed"
    victim = cycle.finish(victim, "running")
    first = victim.attempts.first()
    assert (victim.attempt_count, victim.failures, first.outcome) == (2, 0, "preempted")
    assert "urgent task" in first.reason and kept.attempts.get().phase == "running"


def test_the_fourth_run_of_three_seats_waits_and_says_why(api, lab, cycle):
    other = {"name": "other", "nodes": [{"name": "m", "cores": 2}], "trusted_groups": [lab.name]}
    (package,) = bench_catalog()["packages"]
    installation = {"package": "sh", "resource": "other", "program": "/bin/sh"}
    catalog.apply(
        {
            "resources": [other],
            "packages": [package | {"seats": 3}],
            "installations": [installation],
        }
    )
    tasks = [submit(api, "sleep 1000", resource=name) for name in ("bench", "other") * 2]
    cycle.until(lambda: Task.objects.filter(state="running").count() == 3)
    last = Task.objects.get(state="queued")
    assert last.why == (
        "waiting_for_licence",
        "Waiting for a licence seat: sh has 3 seats in all, and none is free.",
    )
    api.post(f"/api/v1/tasks/{tasks[0]['id']}/cancel/")
    assert cycle.finish(last, "running").state == "running"


def test_a_task_wider_than_its_groups_cap_is_refused(api):
    catalog.apply({"fair_shares": [{"group": "lab", "max_cores": 2}]})
    answer = api.post("/api/v1/tasks/", sh(cores=3))
    assert answer.status_code == 400 and "the group lab may hold only 2" in answer.text


def test_like_steps_side_by_side_are_quoted_in_any_order(api):
    steps = [sh(name="last", after=["a", "b"]), sh(name="a", cores=4), sh(name="b", cores=4)]
    assert api.post("/api/v1/quotes/", {"tasks": steps}).json()["finish"] == 120
    answer = api.post("/api/v1/tasks/", [sh(deadline=900, memory_mb=n) for n in (10, 20)])
    assert [each["meets_deadline"] for each in answer.json()] == [True, True]


@pytest.mark.parametrize("formula", ["0", "1e308", "(params.code | int) * 10"])
def test_no_formula_is_too_small_or_too_large_to_plan_with(api, cycle, formula):
    catalog.apply({"launch_rules": [{"name": "timed", "package": "sh", "seconds": formula}]})
    code = "9" * 400
    assert api.post("/api/v1/quotes/", sh(code)).status_code == 200
    tasks = [submit(api, code, deadline=900, not_before=at) for at in (0, 0.01)]
    cycle.run("warn")
    assert [cycle.finish(task).reason_code for task in tasks] == ["exit_code"] * 2


def test_a_job_in_a_clusters_queue_is_not_said_to_start_now(api, cycle):
    task = submit(api)
    cycle.run("plan")
    Resource.objects.update(provider="slurm")
    assert api.get(f"/api/v1/tasks/{task['id']}/why/").json()["start"] is None
    Resource.objects.update(delays={"waits": [[1, 500]]})
    why = api.get(f"/api/v1/tasks/{task['id']}/why/").json()
    assert (why["start"], why["finish"]) == approx((500, 540), abs=15)


def test_like_tasks_are_each_foreseen_by_their_own_length(api, cycle):
    codes = ["x" * 26, "x" * 29]
    pair = api.post("/api/v1/tasks/", [sh(code, cores=1, deadline=275) for code in codes]).json()
    assert [each["meets_deadline"] for each in pair] == [True, False]
    assert Lane.objects.count() == 1
    assert api.get(f"/api/v1/tasks/{pair[1]['id']}/why/").json()["finish"] == approx(290, abs=1)
    sweep = {"task": sh(cores=1), "over": {"code": [codes[0], *[codes[1]] * 99]}}
    hours = api.post("/api/v1/quotes/", {"sweep": sweep}).json()["core_hours"]
    assert hours == approx((260 + 99 * 290) / 3600)


def test_a_wall_time_below_the_estimate_is_no_way_to_meet_a_deadline(api):
    (option,) = api.post("/api/v1/quotes/", sh(wall_time=2, deadline=5)).json()["options"]
    assert (option["finish"], option["meets_deadline"]) == (None, False)
    assert "longer than its wall time" in option["warning"]


def test_a_held_step_has_an_expected_start_and_its_deadline_is_watched(api, cycle):
    steps = [sh("sleep 1000", name="a"), sh(name="b", after=["a"])]
    steps += [sh(name="c", after=["b"], deadline=150), sh(name="d", launch="manual")]
    api.post("/api/v1/workflows/", {"tasks": [*steps, sh(name="e", after=["c", "d"])]})

    def start(name):
        return api.get(f"/api/v1/tasks/{Task.objects.get(name=name).pk}/why/").json()["start"]

    assert (start("c"), start("e")) == (approx(140, abs=1), None)
    cycle.finish(Task.objects.get(name="a"), "running")
    assert start("c") == approx(130, abs=10)
    cycle.run("warn")
    assert Event.objects.get(kind="deadline", state="at_risk").task.name == "c"


def test_room_is_kept_for_an_urgent_task_from_before_its_earliest_start(api, user, cycle):
    user.user_permissions.add(Permission.objects.get(codename="submit_urgent"))
    assert submit(api, cores=4, priority="urgent", not_before=300, deadline=400)["meets_deadline"]
    long, short = submit(api, "x" * 50, deadline=9000), submit(api, "sleep 1000")
    cycle.run("plan")
    assert [Task.objects.get(pk=t["id"]).state for t in (long, short)] == ["queued", "scheduled"]
    assert long["start"] == approx(340, abs=15)


def test_a_power_too_large_to_work_out_fails_at_once(api):
    rule = {"name": "timed", "package": "sh", "seconds": "7 ** (params.code | int)"}
    catalog.apply({"launch_rules": [rule]})
    quotes = [api.post("/api/v1/quotes/", sh(code)).json() for code in ("2", "9" * 12)]
    assert [each["options"][0]["seconds"] for each in quotes] == [49, None]
