"""From POST to a stored result, through the real passes and the real runner."""

import os
import sys

import psutil
import pytest

from scheduler.actions import catalog
from scheduler.models import Attempt, Estimation, Resource, Sample, Task
from tests.conftest import bench_catalog, sh
from tests.live import until

pytestmark = pytest.mark.usefixtures("bench")


@pytest.fixture
def submit(api):
    def submit(task):
        response = api.post("/api/v1/tasks/", task)
        assert response.status_code == 201, response.json()
        return response.json()

    return submit


@pytest.fixture
def shown(api):
    return lambda task: api.get(f"/api/v1/tasks/{task['id']}/").json()


@pytest.fixture
def content(api):
    return lambda task, path: api.get(f"/api/v1/tasks/{task['id']}/{path}").getvalue()


def redefine(**fields):
    catalog.apply({"packages": [bench_catalog()["packages"][0] | fields]})


def test_a_task_completes_with_results_events_times_and_a_sample(api, submit, shown, cycle):
    task = submit(sh("echo answer 1; echo answer -1.5D+01"))
    cycle.finish(task)
    done = shown(task)
    assert (done["state"], done["results"], done["reason"]) == ("completed", {"answer": -15}, "")
    (attempt,) = done["attempts"]
    assert (attempt["resource"], attempt["exit_code"], attempt["outcome"]) == (
        "bench",
        0,
        "succeeded",
    )
    assert [(a["node"], a["cores"]) for a in attempt["allocations"]] == [("n1", 1)]
    events = api.get("/api/v1/events/").json()["results"]
    assert [e["state"] for e in events] == ["queued", "scheduled", "running", "completed"]
    row = Task.objects.get()
    phases = sum(done["times"][n] for n in ("postponed", "queued", "brokering", "calculation"))
    assert phases == pytest.approx((row.finished_at - row.created_at).total_seconds(), abs=0.01)
    assert Sample.objects.get().seconds == attempt["seconds"]


@pytest.mark.parametrize(
    ("task", "code", "words"),
    [
        (
            sh("echo so far; echo no basis >&2; exit 3"),
            "exit_code",
            "exit code 3. Its last message: no",
        ),
        (sh("echo so far; kill -ABRT $$"), "signal", "SIGABRT"),
        (sh("echo so far; sleep 60", wall_time=1), "wall_time", "wall time of 1 s"),
        (sh("echo so far; tail /dev/zero; exit 0", memory_mb=80), "out_of_memory", "80 MB"),
    ],
)
def test_each_failure_has_its_own_reason_and_keeps_the_output(
    submit, content, cycle, task, code, words
):
    task = submit(task)
    row = cycle.finish(task)
    assert (row.state, row.reason_code, content(task, "stdout")) == ("failed", code, b"so far\n")
    assert words in row.reason


def test_a_missing_program_is_the_reason(submit, cycle):
    catalog.apply({"installations": [{"package": "sh", "resource": "bench", "program": "/gone"}]})
    row = cycle.finish(submit(sh()))
    assert (row.reason_code, "/gone was not found on bench" in row.reason) == (
        "missing_program",
        True,
    )


@pytest.mark.parametrize("padding", [0, 100_000])
def test_a_packages_check_fails_a_zero_exit(submit, cycle, padding):
    redefine(
        fails_on=[{"file": "log", "pattern": "NOT CONVERGED", "reason": "It did not converge"}]
    )
    row = cycle.finish(submit(sh(f"seq {padding} > log; echo SCF NOT CONVERGED >> log")))
    assert (row.state, row.reason) == ("failed", "It did not converge: SCF NOT CONVERGED")


def test_a_command_that_cannot_be_built_fails_only_its_task(submit, cycle):
    redefine(command=["sh", "-c", "{{ 1 // params.code | length }}"])
    bad, good = submit([sh(""), sh("x")])
    assert cycle.finish(bad).reason_code == "bad_command"
    assert cycle.finish(good).attempt_count == 1


def test_a_task_keeps_the_definition_it_was_submitted_with(submit, cycle):
    task = submit(sh("echo answer 1"))
    redefine(command=["false"], results={})
    assert cycle.finish(task).results == {"answer": 1}


def test_user_text_stays_one_argument(submit, content, cycle):
    redefine(command=["printf", "[%s]", "{{ params.code }}", "{{ inputs.data }}"])
    setup = {"package": "sh", "resource": "bench", "setup": ["export KEY=hush"]}
    catalog.apply({"installations": [setup]})
    text = "a b; $(touch x) `y` {{ 7*7 }} '\"\n*"
    task = submit(sh(text, inputs={"data": {"name": "--help me", "text": ""}}))
    row = cycle.finish(task)
    assert content(task, "stdout").decode() == f"[{text}][./--help me]"
    assert "hush" not in str(row.attempts.get().commands)


@pytest.mark.parametrize("repeats", [1, 300_000])
def test_a_windows_file_runs_as_a_clean_one_and_is_stored_as_it_came(
    api, submit, content, cycle, repeats
):
    text, binary = "\ufeff" + "Å 1\r\n" * repeats, "\x01\r\n"
    files = [{"name": "sub/binary", "text": binary}]
    task = submit(
        sh("cat data sub/binary", inputs={"data": {"name": "data", "text": text}}, files=files)
    )
    cycle.finish(task)
    assert content(task, "stdout").decode() == "Å 1\n" * repeats + binary
    stored = api.get(f"/api/v1/files/{task['inputs']['data']['file']}/content").getvalue()
    assert stored == text.encode()


def test_an_input_that_sets_its_own_size_is_rewritten_to_the_grant(submit, shown, content, cycle):
    sizes = [{"sets": "cores", "pattern": r"nprocs (\d+)", "replace": "nprocs {{ cores }}"}]
    redefine(inputs={"data": {"sizes": sizes}})
    catalog.apply({"pack_limits": [{"package": "sh", "max_cores": 3}]})
    for asked, granted in ((32, 3), (2, 2)):
        source = {"name": "in", "text": f"nprocs {asked}\n"}
        task = submit(sh("cat in; echo $OMP_NUM_THREADS", inputs={"data": source}))
        cycle.finish(task)
        assert content(task, "stdout").decode() == f"nprocs {granted}\n{granted}\n"
        edit = {"file": "in", "before": "nprocs 32", "after": "nprocs 3"}
        assert shown(task)["attempts"][0]["edits"] == ([edit] if asked == 32 else [])


def test_outputs_and_discard_choose_what_comes_back_but_results_are_still_read(api, submit, cycle):
    redefine(discard=["*.tmp", "scratch"], results={"n": {"file": "n.tmp", "pattern": r"\d+"}})
    code = "mkdir scratch; touch a.tmp a.xyz b.log scratch/c.xyz; echo 4 > n.tmp"
    for outputs, kept in (([], ["a.xyz", "b.log", "n.tmp"]), (["*.xyz"], ["a.xyz", "n.tmp"])):
        task = submit(sh(code, outputs=outputs))
        assert cycle.finish(task).results == {"n": 4}
        listed = api.get(f"/api/v1/tasks/{task['id']}/files/").json()["results"]
        assert [entry["path"] for entry in listed] == kept


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_an_output_whose_name_is_not_text_is_still_stored(submit, content, cycle):
    task = submit(sh(r"echo x > $(printf 'a\377\001')"))
    assert cycle.finish(task).state == "completed"
    assert content(task, "files/a%5Cxff%5Cx01") == b"x\n"


def test_failures_use_the_retries_and_a_person_can_retry_again(api, submit, cycle):
    task = submit(sh("exit 1", retries=2))
    assert cycle.finish(task).attempt_count == 3
    assert api.post(f"/api/v1/tasks/{task['id']}/retry/").json()["state"] == "queued"
    assert cycle.finish(task).attempt_count == 6


def test_a_machine_fault_uses_no_retry_and_has_a_cap_of_its_own(submit, content, cycle):
    task = submit(sh("echo $$; sleep 600"))
    seen = set()

    def stop_its_keeper():
        pid = content(task, "stdout").strip()
        if pid and pid not in seen:
            seen.add(pid)
            psutil.Process(int(pid)).parent().terminate()
        return Task.objects.get().ended

    cycle.until(stop_its_keeper)
    row = Task.objects.get()
    assert (row.state, row.reason_code, row.failures) == ("failed", "preempted", 0)
    assert [attempt.outcome for attempt in row.attempts.all()] == ["preempted"] * 6


def test_cancel_frees_the_cores_only_once_it_is_confirmed(api, submit, shown, content, cycle):
    catalog.apply({"pack_limits": [{"package": "sh", "max_cores": 4}]})
    first, second = submit([sh("echo $$; touch part; sleep 600"), sh()])
    pid = int(cycle.until(lambda: shown(first)["state"] == "running" and content(first, "stdout")))
    assert shown(second)["reason"] == "Waiting for 1 free core on bench."
    cycle.until(lambda: api.get(f"/api/v1/tasks/{first['id']}/files/").json()["results"])
    assert api.post(f"/api/v1/tasks/{first['id']}/cancel/").json()["reason_code"] == "cancelling"
    assert api.post(f"/api/v1/tasks/{first['id']}/retry/").status_code == 409
    cycle.run("plan")
    assert shown(second)["state"] == "queued"
    assert cycle.finish(first).state == "cancelled"
    assert not psutil.pid_exists(pid)
    assert api.get(f"/api/v1/tasks/{first['id']}/files/part").status_code == 200
    assert cycle.finish(second).state == "completed"


def test_a_task_cancelled_before_it_is_sent_never_starts(api, submit, cycle):
    task = submit(sh())
    cycle.run("plan")
    api.post(f"/api/v1/tasks/{task['id']}/cancel/")
    assert cycle.finish(task).state == "cancelled"
    assert (Attempt.objects.get().outcome, Attempt.objects.get().started_at) == ("cancelled", None)


def test_a_manual_task_waits_for_its_start_and_a_postponed_one_for_its_time(
    api, submit, shown, cycle
):
    manual, later, soon = submit([sh(launch="manual"), sh(not_before=3600), sh(not_before=0.3)])
    assert cycle.finish(soon).time_measurements.get().postponed == pytest.approx(0.3)
    assert (shown(manual)["state"], shown(later)["reason_code"]) == ("defined", "postponed")
    api.post(f"/api/v1/tasks/{manual['id']}/start/")
    assert cycle.finish(manual).state == "completed"


def test_a_task_that_waits_for_memory_says_so(submit, shown, cycle):
    first, second = submit([sh("sleep 600", memory_mb=3000)] * 2)
    cycle.finish(first, "running")
    assert shown(second)["reason"] == "Waiting for 3000 MB of free memory on bench."


def test_a_new_rule_holds_for_tasks_that_already_wait(submit, shown, cycle):
    banned, free = submit([sh("true"), sh(":")])
    rule = {"name": "no", "parameter": "code", "value": "true", "ban": True}
    catalog.apply({"launch_rules": [rule]})
    assert cycle.finish(free).state == "completed"
    assert "the launch rule 'no' bans it" in shown(banned)["reason"]


def test_an_estimate_is_stored_and_never_ends_a_task(submit, cycle):
    catalog.apply({"launch_rules": [{"name": "quick", "seconds": "0.01 / cores"}]})
    assert cycle.finish(submit(sh("sleep 0.3"))).state == "completed"
    assert Estimation.objects.get().seconds == 0.01


def test_a_folder_is_removed_once_its_outputs_are_stored(submit, content, cycle):
    task = submit(sh("head -c 3000000 /dev/urandom > big; pwd"))
    cycle.finish(task)
    cycle.run()
    folder = content(task, "stdout").strip()
    until(lambda: not os.path.exists(folder))
    assert len(content(task, "files/big")) == 3000000
    assert not Resource.objects.get().busy


def test_numbers_reach_the_program_as_given_on_either_database(submit, content, cycle):
    redefine(params={"x": {"type": "number"}}, command=["echo", "answer", "{{ params.x }}"])
    task = submit({"package": "sh", "params": {"x": 6.022e23}})
    assert repr(cycle.finish(task).results) == "{'answer': 6.022e+23}"
    assert content(task, "stdout") == b"answer 6.022e+23\n"


def test_many_small_inputs_all_arrive(submit, cycle):
    files = [{"name": f"f{n}", "text": f"{n}\n" * 1000} for n in range(20)]
    assert cycle.finish(submit(sh("echo answer $(cat f* | wc -l)", files=files))).results == {
        "answer": 20000
    }


def test_tasks_in_more_lanes_than_a_pass_reads_say_why_and_all_run(
    submit, shown, cycle, monkeypatch
):
    monkeypatch.setattr("scheduler.actions.queue.MOST_LANES", 2)
    tasks = submit([sh(memory_mb=100 + n) for n in range(6)])
    cycle.run("plan")
    assert shown(tasks[-1])["reason_code"] == "behind_others"
    assert {cycle.finish(task).state for task in tasks} == {"completed"}
