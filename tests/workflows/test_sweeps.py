import csv
import io
import json
import zipfile

import pytest

from scheduler.actions import catalog
from scheduler.actions.workflows import expanding
from scheduler.models import Event, Task, TimeMeasurement
from tests.workflows.conftest import step


def sweep(code="echo answer {{ n }}", task=None, **how):
    return {"task": step("scan", code, **task or {}), **(how or {"over": {"n": "1-3"}})}


@pytest.fixture
def typed(bench):
    params = {
        "x": {"type": "number", "minimum": 0},
        "n": {"type": "integer", "default": 1},
        "word": {"type": "string", "default": "a"},
    }
    package = {"name": "typed", "params": params, "inputs": {"data": {"required": False}}}
    catalog.apply(
        {
            "packages": [package | {"command": ["true"]}],
            "installations": [{"package": "typed", "resource": "bench"}],
        }
    )
    return {"package": "typed", "name": "scan"}


def test_each_task_has_its_own_values_number_and_logs(submit):
    data = {"name": "in.txt", "text": "a={{ a }}\r\nb={{b}} c={{ params.c }} {x}\r\n"}
    flow = submit(
        sweep=sweep(
            "echo $JOBFERRY_INDEX/$JOBFERRY_COUNT; cat in.txt",
            {"inputs": {"data": data}},
            over={"A": "0.1-0.3:0.2"},
            zip={"b": ["x", "$(y)"], "c": "7,9"},
        )
    )
    assert flow.answer["counts"] == {"queued": 4}
    assert flow.rest() == "completed"
    assert [flow.stdout(task) for task in flow.tasks("scan")] == [
        "1/4\na=0.1\nb=x c=7 {x}\n",
        "2/4\na=0.1\nb=$(y) c=9 {x}\n",
        "3/4\na=0.3\nb=x c=7 {x}\n",
        "4/4\na=0.3\nb=$(y) c=9 {x}\n",
    ]
    edit = flow.tasks("scan")[0].attempts.get().launch["edits"][0]
    assert edit == {"file": "in.txt", "before": "a={{ a }}", "after": "a=0.1"}


def test_a_sweep_over_files_names_its_tasks_after_them(submit):
    files = [{"name": f"{name}.xyz", "text": f"answer {n}"} for n, name in enumerate("ab")]
    flow = submit(sweep=sweep("cat *.xyz", over={"data": files}))
    assert flow.rest() == "completed"
    assert [task.name for task in flow.tasks("scan")] == ["scan a", "scan b"]
    assert flow.answers("scan") == [0, 1]


def test_a_table_as_a_spreadsheet_saves_it_gives_the_tasks_of_a_clean_one(submit, typed):
    pool = [{"name": "m/One.xyz", "text": "1"}]
    texts = [
        "name,x,n,data,note\nfirst,1.5,2,m/One.xyz,ok\nsecond,2,,,\n",
        "\ufeffMy runs;;;;\r\n;;;;\r\nName;X;N;Data;Note\r\n"
        "first;1,5;2;one.xyz;ok\r\n\r\nsecond;2;;;\r\n",
    ]
    made = []
    for text in texts:
        table = {"name": "t.csv", "text": text, "labels": ["note"], "files": pool}
        tasks = submit(sweep={"task": typed, "table": table}).tasks("scan")
        made.append([(t.name, t.params, [e.path for e in t.inputs.all()]) for t in tasks])
    assert made[0] == made[1]
    assert made[0] == [
        ("first", {"x": 1.5, "n": 2, "word": "a", "note": "ok"}, ["m/One.xyz"]),
        ("second", {"x": 2, "n": 1, "word": "a", "note": None}, []),
    ]


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({"over": {"x": "5-1"}}, "sweep.over.x: '5-1' runs backwards"),
        ({"over": {"x": [1, -1]}}, "sweep.over.x.1: -1 is less than the minimum"),
        ({"over": {"x": []}}, "sweep.over.x: Give a list"),
        ({"over": {"x": [1], "wrod": ["b"]}}, "Did you mean 'word'"),
        ({"over": {"x": [1], "cores": [1, 99]}}, "sweep.over.cores.1: No resource"),
        ({"over": {"n": [1]}}, "sweep.task.params.x: x is required"),
        ({"over": {"x": [1]}, "zip": {"X": [1]}}, "varied twice"),
        ({"zip": {"x": "1-3", "n": "1-2"}}, "x has 3, n has 2"),
        ({"over": {"x": "1-999999999999", "n": "1-999999"}}, "at most 1,000,000"),
        ({"table": {"name": "t", "text": "x,n\n1,1\n\n-2,1\n"}}, "row 4, column x: -2"),
        ({"table": {"name": "t", "text": "x,n\n1,1\n,1\n"}}, "row 3, column x: x has no default"),
        ({"table": {"name": "t", "text": "x,n\n1,two\n"}}, "row 2, column n"),
        ({"table": {"name": "t", "text": "x,data\n1,a.xyz\n"}}, "row 2, column data: There is no"),
        ({"table": {"name": "t", "text": "x,cores\n1,1\n1,99\n"}}, "row 3, column cores"),
        ({}, "Say what to vary"),
    ],
)
def test_a_bad_sweep_is_refused_whole_naming_the_place(refusal, typed, how, words):
    assert words in refusal(sweep={"task": typed, **how})


@pytest.mark.parametrize(
    ("params", "how", "words"),
    [
        ({"x": -1}, {"over": {"x": [1, None]}}, "sweep.over.x.1: -1 is less than the minimum"),
        ({"x": None}, {"over": {"x": [1, None]}}, "x has no default"),
        ({}, {"table": {"name": "t", "text": "x,n\n,1\n", "labels": ["x"]}}, "x has no default"),
        ({"x": 1}, {"over": {"word": ["a" * 2**20]}}, "sweep.over.word.0: This has at most 1 MB"),
        ({"x": 1, "word": "{{ a }}" * 20}, {"over": {"a": ["a" * 2**16]}}, "at most 1 MB"),
        ({"word": "{{ a }}", "a": "{{ x }}"}, {"over": {"x": [1]}}, "has placeholders itself"),
    ],
)
def test_no_value_gets_past_the_checks_of_a_task(refusal, typed, params, how, words):
    assert words in refusal(sweep={"task": typed | {"params": params}, **how})


def test_a_crowd_is_not_written_again_for_each_step_that_it_waits_for(submit):
    manual = [step(name, launch="manual") for name in "abc"]
    flow = submit(*manual, step("scan", "{{ n }}", after=[*"abc"], sweep={"over": {"n": "1-60"}}))
    for name in "ab":
        flow.post("start", step=name)
        assert flow.rest() == "blocked"
        assert {task.reason for task in flow.tasks("scan")} == {"Waiting for earlier steps."}


def test_a_mistyped_placeholder_is_refused(refusal):
    data = {"name": "in", "text": "{{ n }} {{ cuont }}"}
    assert "Did you mean 'count'" in refusal(sweep=sweep(task={"inputs": {"data": data}}))


def test_any_numbers_run_again_and_the_final_step_after_them(submit):
    flow = submit(sweep=sweep(over={"n": "1-10"}), final=step("merge", "cat scan/*/stdout"))
    assert flow.rest() == "completed"
    assert flow.stdout("merge") == "".join(f"answer {n}\n" for n in range(1, 11))
    assert "numbers 1 to 10" in flow.post("rerun", numbers="9-11").json()["errors"][0]["detail"]
    assert flow.post("rerun", numbers="2,9-10").json()["state"] == "running"
    assert flow.rest() == "completed"
    assert [task.index for task in flow.tasks("scan") if task.attempt_count == 2] == [2, 9, 10]
    assert flow.task("merge").started_at > flow.tasks("scan")[-1].finished_at
    flow.post("rerun", step="merge")
    assert flow.rest() == "completed"
    assert flow.task("merge").attempt_count == 3
    assert sum(task.attempt_count for task in flow.tasks("scan")) == 13


def test_the_final_step_gets_all_files_and_returns_only_its_own(submit):
    code = "echo answer {{ n }}; head -c {{ n }} /dev/zero > out"
    merge = "wc -c scan/*/out; cp -p scan/1/out best; wc -l < results.csv"
    flow = submit(sweep=sweep(code, over={"n": [5, 300000]}), final=step("merge", merge))
    assert flow.rest() == "completed"
    assert flow.stdout("merge").split() == [
        *("5", "scan/1/out", "300000", "scan/2/out", "300005", "total", "3")
    ]
    listed = flow.api.get(f"/api/v1/tasks/{flow.task('merge').pk}/files/").json()["results"]
    assert [each["path"] for each in listed] == ["best"]


@pytest.mark.parametrize(("tolerant", "state"), [(False, "defined"), (True, "completed")])
def test_the_final_step_follows_failures_only_if_it_says_so(submit, tolerant, state):
    flow = submit(
        step("scan", "test {{ n }} != 2", sweep={"over": {"n": "1-3"}}),
        step("next", after=["scan"]),
        final=step("end", "ls scan", after_failures=tolerant, collect=["stdout"]),
    )
    assert flow.rest() == "blocked"
    assert flow.task("end").state == state
    assert flow.stdout("end") == ("1\n2\n3\n" if tolerant else "")


def test_results_come_as_one_table_and_files_as_one_zip(submit):
    code = "echo answer -{{ index }}.5; echo {{ index }} > out # {{ note }}"
    flow = submit(sweep=sweep(code, over={"note": ["=1+1", "ü"]}))
    flow.rest()
    table = json.loads(flow.download("results/"))
    assert [row["results"] for row in table["results"]] == [{"answer": -1.5}, {"answer": -2.5}]
    assert table["results"][0]["times"]["calculation"] > 0
    rows = list(csv.DictReader(io.StringIO(flow.download("results.csv").decode())))
    assert [(row["note"], row["answer (eV)"]) for row in rows] == [("'=1+1", "-1.5"), ("ü", "-2.5")]
    sheet = zipfile.ZipFile(io.BytesIO(flow.download("results.xlsx")))
    assert b"<f>" not in sheet.read("xl/worksheets/sheet1.xml")
    archive = zipfile.ZipFile(io.BytesIO(flow.download("files.zip")))
    assert archive.read("scan/2/out") == b"2\n"
    assert {"results.csv", "scan/1/stdout", "scan/1/stderr"} < set(archive.namelist())


def test_a_crowd_is_cancelled_and_retried_with_an_event_and_a_time_for_each(submit):
    flow = submit(sweep=sweep(over={"n": "1-700"}))
    assert flow.post("cancel").json()["counts"] == {"cancelled": 700}
    assert TimeMeasurement.objects.filter(queued__gt=0).values("task").distinct().count() == 700
    assert flow.post("retry", numbers="1-600").json()["counts"] == {"queued": 600, "cancelled": 100}
    states = Event.objects.filter(task=flow.tasks("scan")[599]).order_by("id")
    assert [event.state for event in states] == ["queued", "cancelled", "queued"]
    assert not Task.objects.filter(state="queued", ready_at=None).exists()


@pytest.mark.parametrize(("verb", "state"), [(None, "completed"), ("cancel", "cancelled")])
def test_workers_make_the_tasks_that_a_request_has_left(submit, monkeypatch, verb, state):
    monkeypatch.setattr("scheduler.api.workflows.EXPAND_SECONDS", 0)
    monkeypatch.setattr(expanding, "FIRST_BATCH", 2)
    flow = submit(sweep=sweep(over={"n": "1-5"}))
    assert (flow.answer["counts"], flow.tasks("scan")) == ({"queued": 5}, [])
    assert verb is None or flow.post(verb).json()["counts"] == {"cancelled": 5}
    flow.cycle.until(lambda: len(flow.tasks("scan")) == 5)
    assert (flow.rest(), flow.get()["counts"]) == (state, {state: 5})
