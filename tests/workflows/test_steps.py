import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from scheduler.actions import catalog
from scheduler.models import Event, Step, User, Workflow
from tests.conftest import bench_catalog, client_of
from tests.workflows.conftest import step


def test_a_file_and_a_result_pass_to_the_next_step_on_another_resource(submit, lab):
    other = bench_catalog()
    other["resources"][0] |= {"name": "other", "trusted_groups": [lab.name]}
    other["installations"][0]["resource"] = "other"
    catalog.apply(other)
    flow = submit(
        step(
            "second",
            "echo answer $(($(wc -c < big) + 1)); echo {{ shift }}; cat log",
            inputs={"data": {"task": "first", "path": "out/b*"}},
            files=[{"task": "first", "path": "stdout", "as": "log"}],
            params={"shift": {"task": "first", "result": "answer"}},
            resource="other",
        ),
        step(
            "first",
            "mkdir out; head -c 20000 /dev/zero > out/big; echo answer 2.5",
            resource="bench",
        ),
    )
    assert flow.answer["counts"] == {"queued": 1, "defined": 1}
    assert flow.task("second").why == ("dependency", "Waiting for 'first'.")
    assert flow.rest() == "completed"
    assert flow.stdout("second") == "answer 20001\n2.5\nanswer 2.5\n"
    assert flow.task("second").attempts.get().resource_name == "other"
    flow.cycle.run()
    states = Event.objects.filter(kind="workflow").order_by("id").values_list("state", flat=True)
    assert list(states) == ["queued", "running", "completed"]


def test_a_failure_holds_back_only_what_depends_on_it_until_it_is_retried(submit, shared):
    flow = submit(
        step("a", f"test -e {shared}/mended"),
        step("b", after=["a"]),
        step("c", after=["b", "d"]),
        step("d"),
    )
    assert flow.rest() == "blocked"
    assert flow.get()["counts"] == {"failed": 1, "defined": 2, "completed": 1}
    for name in "bc":
        assert flow.task(name).why == (
            "dependency_failed",
            "Held back because 'a' failed. Retry that to go on.",
        )
    assert flow.api.post(f"/api/v1/tasks/{flow.task('b').pk}/start/").status_code == 409
    (shared / "mended").touch()
    assert flow.api.post(f"/api/v1/tasks/{flow.task('a').pk}/retry/").json()["state"] == "queued"
    assert flow.task("c").reason_code == "dependency"
    assert flow.rest() == "completed"
    assert [flow.task(name).attempt_count for name in "abcd"] == [2, 1, 1, 1]


def test_a_manual_step_waits_for_its_turn_and_then_for_a_person(submit):
    taken = {"x": {"task": "a", "result": "answer"}}
    flow = submit(
        step("a", "echo answer 1"),
        step("b", "echo answer {{ x }}", params=taken, launch="manual"),
        step("c", after=["b"]),
    )
    assert flow.post("start").status_code == 409
    assert flow.rest() == "blocked"
    assert flow.get()["reason"] == "'b' waits for a person to start it."
    assert flow.task("b").params["code"] == "echo answer 1.0"
    assert flow.post("start", params={"code": 5}).status_code == 400
    assert flow.post("start", params={"code": "echo answer 7"}).status_code == 200
    assert flow.rest() == "completed"
    assert flow.answers("b") == [7]


def test_a_retry_after_a_cancel_keeps_the_order_and_the_manual_step(submit, shared):
    flow = submit(
        step("a", f"echo a >> {shared}/ledger"),
        step("b", f"echo b >> {shared}/ledger", after=["a"]),
        step("m", launch="manual"),
    )
    cancelled = flow.post("cancel").json()
    assert (cancelled["state"], cancelled["counts"]) == ("cancelled", {"cancelled": 3})
    assert flow.post("cancel").status_code == 409
    assert flow.post("retry").json()["counts"] == {"queued": 1, "defined": 2}
    assert flow.rest() == "blocked"
    assert (shared / "ledger").read_text() == "a\nb\n"
    assert flow.task("m").reason_code == "manual_start"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"inputs": {"data": {"task": "a", "path": "none.txt"}}}, "has no file 'none.txt'"),
        ({"inputs": {"data": {"task": "a", "path": "*.txt"}}}, "Several files"),
        ({"params": {"code": {"task": "a", "result": "answer"}}}, "has no result 'answer'"),
    ],
)
def test_what_an_earlier_step_did_not_leave_fails_the_step_with_its_name(submit, fields, words):
    flow = submit(step("a", "touch 1.txt 2.txt"), step("b", **fields))
    assert flow.rest() == "failed"
    assert flow.task("b").reason_code == "input_unavailable"
    assert words in flow.task("b").reason


def test_a_taken_input_is_checked_and_cleaned_as_a_sent_one(submit):
    data = {"task": "a", "path": "x"}
    flow = submit(step("a", r"printf '1\r\n' > x"), step("b", "cat x", inputs={"data": data}))
    assert flow.rest() == "completed"
    assert flow.stdout("b") == "1\n"


def test_a_workflow_keeps_to_one_version_and_one_definition(submit):
    def install(version, program):
        entry = {"package": "sh", "resource": "bench", "version": version, "program": program}
        catalog.apply({"installations": [entry]})

    install("1.9", "/bin/sh")
    flow = submit(
        step("a", "touch x; echo answer 1"),
        step("b", "echo answer 2", each={"task": "a", "files": "x"}),
    )
    install("2.0", "/bin/false")
    catalog.apply({"packages": [{"name": "sh", "command": ["false"]}]})
    assert flow.rest() == "completed"
    assert flow.answers("b") == [2]
    assert flow.task("b").attempts.get().version == "1.9"


def test_a_change_of_priority_holds_for_queued_and_later_tasks(submit):
    flow = submit(step("a", "touch x"), step("b", each={"task": "a", "files": "x"}))
    assert flow.post("priority", priority="urgent").status_code == 400
    assert flow.post("priority", priority="high").status_code == 200
    assert flow.rest() == "completed"
    assert [flow.task(name).attempts.get().launch["rank"][0] for name in "ab"] == [-2, -2]


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([step("a", after=["b"]), step("b", after=["a"])], "cycle: a after b after a"),
        ([step("a", after=["a"])], "cycle: a after a"),
        ([step("opt"), step("b", after=["otp"])], "tasks.1.after.0: There is no step 'otp'"),
        ([step("a"), step("A")], "Two steps are called 'A'"),
        ([step("a", cores=99)], "tasks.0.cores"),
        ([step("a", params={"cdoe": 1})], "Did you mean 'code'? (step 'a')"),
        ([step("a"), step("b", each={"task": "a"})], "a is one task"),
        (
            [step("a"), step("b", params={"code": {"task": "a", "result": "anwser"}})],
            "Did you mean 'answer'",
        ),
        (
            [
                step("a", "{{ n }}", sweep={"over": {"n": "1-2"}}),
                step("b", inputs={"data": {"task": "a", "path": "x"}}),
            ],
            "a has many tasks",
        ),
        (["a"], "tasks.0: Give a mapping"),
    ],
)
def test_a_bad_workflow_is_refused_whole_naming_the_step(refusal, steps, words):
    assert words in refusal(*steps)
    assert not Workflow.objects.exists() and not Step.objects.exists()


def test_another_person_sees_nothing_of_a_workflow(submit):
    flow, other = submit(step("a")), client_of(User.objects.create_user("other"))
    for path in ("", "results/", "results.csv", "results.xlsx", "files.zip"):
        assert other.get(flow.url + path).status_code == 404
    assert other.post(flow.url + "cancel/").status_code == 404
    for path in ("workflows/?all=true", "events/", f"tasks/?workflow={flow.answer['id']}"):
        assert other.get(f"/api/v1/{path}").json()["results"] == []


def test_a_name_attaches_to_the_same_content_and_refuses_other_content(api, bench):
    def send(mode, code="true"):
        file = api.post("/api/v1/files/", {"file": SimpleUploadedFile("x", b"1")}, "multipart")
        task = step("a", code, inputs={"data": {"file": file.json()["id"]}})
        response = api.post(f"/api/v1/workflows/?attach={mode}", {"name": "w", "tasks": [task]})
        return response.status_code, response.json().get("id")

    _, first = send("true")
    assert send("true") == (200, first)
    assert send("true", "false") == (409, None)
    status, second = send("anew", "false")
    assert (status, send("true", "false")) == (201, (200, second))
    assert api.post("/api/v1/tasks/?attach=true", step("w")).status_code == 409
    assert Workflow.objects.count() == 2


def test_a_repeated_key_neither_submits_nor_reruns_twice(submit, api):
    flow = submit(step("a"))
    flow.rest()
    for _ in range(2):
        response = api.post(flow.url + "rerun/", {"step": "a"}, headers={"Idempotency-Key": "k"})
        assert response.status_code == 200
        flow.rest()
    assert flow.task("a").attempt_count == 2
    body, key = {"tasks": [step("a")]}, {"Idempotency-Key": "l"}
    assert len({api.post("/api/v1/workflows/", body, headers=key).json()["id"] for _ in "12"}) == 1


def test_a_retry_waits_for_a_cancel_and_the_final_step_can_then_run_alone(submit):
    flow = submit(step("a", "sleep 60"), final=step("end"))
    flow.cycle.finish(flow.task("a"), "running")
    flow.post("cancel")
    assert flow.post("retry").status_code == 409
    assert flow.rest() == "cancelled"
    flow.post("rerun", step="end")
    flow.rest()
    assert (flow.task("a").state, flow.task("end").state) == ("cancelled", "completed")
