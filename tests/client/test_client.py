import io
import json
import os
import time
import zipfile
from pathlib import Path

import pytest

from jobferry import Client, ClientError, Task, TimedOut, Unreachable, Workflow
from tests.client.proxy import answer_with, break_off, lose_answer, lose_request, pass_on, proxy_to
from tests.conftest import sh
from tests.live import free_port, until

ECHO = {"code": "echo answer {{ n }}"}


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def answers(client, work):
    return [row.results.get("answer") for row in client.results(client.wait(work))]


def test_a_task_is_given_as_keywords_a_mapping_or_a_file(client):
    data = write("in/data.txt", "answer 3\n")
    write("in/job.yaml", "{package: sh, params: {code: cat data.txt}, inputs: {data: data.txt}}")
    request = sh("cat data.txt", inputs={"data": data})
    tasks = [client.submit(**request), client.submit(request), client.submit("in/job.yaml")]
    assert [answers(client, task) for task in tasks] == [[3], [3], [3]]
    assert (type(tasks[2]), tasks[2].name, request["inputs"]) == (Task, "job", {"data": data})


def test_map_sweeps_any_iterable_and_reports_progress(client):
    seen = []
    sweep = client.map("sh", {"n": (n * n for n in range(3))}, params=ECHO)
    done = client.wait(sweep, progress=seen.append)
    assert (type(done), done.completed, seen[-1].counts["completed"]) == (Workflow, True, 3)
    assert answers(client, done) == [0, 1, 4]


def test_files_are_swept_in_natural_order_and_uploaded_once(client, proxy):
    for n in (10, 2, 1):
        write(f"m/mol{n}.txt", f"answer {n}\n")
    for _ in range(2):
        sweep = client.map("sh", {"DATA": "m/*.txt"}, params={"code": "cat *.txt"})
        assert answers(client, sweep) == [1, 2, 10]
    assert proxy.calls.count("POST files/") == 3


def test_extra_files_keep_their_paths_and_odd_names(client):
    odd = 'a "b"; é[1].txt'
    for name in ("basis/x/a.gbs", "top.txt", "lib/b", odd):
        write(name, name)
    files = ["basis/**/*.gbs", Path("top.txt").absolute(), {"path": "lib", "as": "c"}, odd]
    task = client.wait(client.submit(sh("find . -type f", files=files)))
    found = set(b"".join(client.logs(task)).decode().splitlines())
    assert found >= {"./basis/x/a.gbs", "./top.txt", "./c/b", f"./{odd}"}


def test_a_table_names_files_beside_it(client):
    write("t/a.txt", "answer 1\n"), write("t/b.txt", "answer 2\n")
    write("t/runs.csv", "data;note\nb.txt;x\na.txt;y\n")
    table = {"path": "runs.csv", "labels": ["note"], "files": "*.txt"}
    request = write("t/runs.json", json.dumps({"sweep": {"task": sh("cat *.txt"), "table": table}}))
    assert answers(client, client.submit(request)) == [2, 1]


def test_nothing_is_uploaded_if_one_file_is_missing(client, proxy):
    with pytest.raises(ClientError, match="There is no file gone.txt"):
        client.submit(sh(files=[write("here.txt", "x"), "gone.txt"]))
    assert not proxy.calls


def test_a_program_folder_attaches_though_its_dates_and_caches_change(client):
    write("solver/bin/go", '#!/bin/sh\ncat "$JOBFERRY_PROGRAM/value"\n')
    value = write("solver/value", "answer 7\n")
    request = sh(name="solver", program={"path": "solver", "run": "bin/go"})
    first = client.submit(request)
    os.utime(value, (1e9, 1e9)), write("solver/__pycache__/x.pyc", "")
    assert (client.submit(request).id, answers(client, first)) == (first.id, [7])


def test_a_name_attaches_refuses_other_content_and_runs_anew_if_asked(client):
    first, second = (client.map("sh", {"n": "1-2"}, params=ECHO, name="twice") for _ in range(2))
    assert (first.attached, second.attached, second.id) == (False, True, first.id)
    with pytest.raises(ClientError) as refusal:
        client.map("sh", {"n": "1-3"}, params=ECHO, name="twice")
    anew = client.map("sh", {"n": "1-3"}, params=ECHO, name="twice", again=True)
    assert (refusal.value.status, client.get("twice").id) == (409, anew.id)


def test_a_wait_that_times_out_leaves_the_work_running(client, gate):
    task = client.submit(sh(gate.wait))
    with pytest.raises(TimedOut):
        client.wait(task, timeout=0.1)
    gate.open()
    assert client.wait(task).completed


def test_a_timeout_holds_though_the_server_is_silent(client, proxy):
    task = client.submit(sh(launch="manual"))
    proxy.once(f"GET {task.route}", lose_request)
    with pytest.raises(TimedOut, match="No answer"):
        client.wait(task, timeout=0)


def test_an_empty_choice_of_numbers_is_not_taken_for_all(client):
    sweep = client.map("sh", {"n": "1-2"}, params=ECHO, launch="manual")
    with pytest.raises(ClientError, match="no task is chosen"):
        client.cancel(sweep, numbers=[])
    assert client.cancel(sweep, numbers=[2]).counts["cancelled"] == 1


def test_lost_answers_to_an_upload_and_a_submission_make_one_task(client, proxy):
    Path("big").write_bytes(os.urandom(3 << 20))
    proxy.once("POST files/known/", lose_answer())
    proxy.once("POST files/known/", answer_with(502))
    proxy.once("POST files/known/", pass_on)
    proxy.once("POST files/", lose_answer())
    proxy.once("POST tasks/", lose_answer())
    task = client.submit(sh("echo answer $(wc -c <big)", files=["big"], name="lost"), again=True)
    assert answers(client, task) == [3 << 20]
    assert [each.id for each in client.ls(name="lost")] == [task.id]


def test_a_lost_answer_to_a_workflow_makes_one(client, proxy):
    proxy.once("POST workflows/", lose_answer())
    sweep = client.map("sh", {"n": [1]}, params=ECHO, name="lost sweep", again=True)
    assert [each.id for each in client.ls(name="lost sweep")] == [sweep.id]


@pytest.mark.parametrize(
    "request_", [sh(launch="manual"), {"tasks": [sh(name="a", launch="manual")]}]
)
def test_a_cancel_whose_answer_was_lost_is_no_failure(client, proxy, request_):
    work = client.submit(request_)
    proxy.once(f"POST {work.route}cancel/", lose_answer())
    assert client.cancel(work).state == "cancelled"
    proxy.once(f"POST {work.route}cancel/", lose_answer())
    with pytest.raises(ClientError) as refusal:
        client.cancel(work)
    assert refusal.value.status == 409


@pytest.mark.parametrize("in_workflow", [False, True])
@pytest.mark.parametrize("arrives", [False, True])
def test_a_retry_that_got_no_answer_runs_the_task_once(client, site, proxy, in_workflow, arrives):
    work = client.wait(
        client.submit({"tasks": [sh("false", name="a")]} if in_workflow else sh("false"))
    )
    task = client.task(work)
    fails_again = lose_answer(then=lambda: site.wait({"id": task.id}))
    proxy.once(f"POST {work.route}retry/", fails_again if arrives else lose_request)
    client.wait(client.retry(work))
    assert len(client.get(task).attempts) == 2


def test_a_start_whose_answer_was_lost_leaves_the_next_manual_step_alone(client, site, proxy):
    steps = [sh(name="a", launch="manual"), sh(name="b", launch="manual", after=["a"])]
    work = client.wait(client.submit(tasks=steps))
    first = client.task(work, step="a")
    proxy.once(f"POST {work.route}start/", lose_answer(then=lambda: site.wait({"id": first.id})))
    assert client.wait(client.start(work)).blocked


def test_a_wait_outlasts_a_crash_of_the_server(site, gate):
    notes, restarted = [], []

    def restart(words):
        notes.append(words)
        gate.open()
        site.start()

    def crash(task):
        if task.state == "running" and not restarted:
            restarted.append(site.crash())

    client = Client(site.url, site.env["JOBFERRY_TOKEN"], notify=restart)
    task = client.wait(client.submit(sh(f"{gate.wait}; echo answer 5")), progress=crash)
    assert (task.results, len(task.attempts), len(notes)) == ({"answer": 5}, 1, 1)


def test_the_sleep_of_a_laptop_does_not_use_up_the_patience(client, proxy, monkeypatch):
    client.me()
    clock, slept = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: clock() + sum(slept))
    proxy.once("GET me/", lose_answer(then=lambda: slept.append(8 * 3600)))
    assert client.me() == "admin"


def test_an_address_where_nothing_listens_fails_at_once():
    with pytest.raises(Unreachable, match="is its address right"):
        Client(f"http://127.0.0.1:{free_port()}", "token").submit(sh())


def test_the_token_follows_neither_a_redirect_nor_a_link_to_another_host(client, site, proxy):
    with proxy_to(site) as other:
        proxy.once("GET me/", answer_with(307, Location=f"{other.url}/api/v1/me/"))
        with pytest.raises(ClientError, match="redirects to"):
            client.me()
        page = {"results": [], "next": f"{other.url}/api/v1/workflows/?name=none"}
        proxy.once("GET workflows/", answer_with(200, json.dumps(page).encode()))
        assert (client.ls(name="none"), other.calls) == ([], [])


def test_a_download_that_breaks_off_starts_again(client, proxy):
    task = client.wait(client.submit(sh("mkdir d; seq 50000 >'d/a #1'; echo said")))
    proxy.once(f"GET {task.route}files.zip", break_off)
    proxy.once(f"GET {task.route}files/d/", break_off)
    assert Path("all/stdout") in client.download(task, "all")
    assert client.download(task, "one", only="a *") == [Path("one/d/a #1")]
    assert {Path(folder, "d/a #1").read_text()[-6:] for folder in ("all", "one")} == {"50000\n"}


def test_a_download_that_fails_leaves_the_earlier_file_and_no_part(client, proxy):
    task, earlier = client.wait(client.submit(sh("seq 50000 >a"))), write("out/a", "earlier")
    proxy.once(f"GET {task.route}files/a", break_off)
    proxy.once(f"GET {task.route}files/a", answer_with(500))
    with pytest.raises(ClientError):
        client.download(task, "out", only="a")
    assert (list(Path("out").iterdir()), earlier.read_text()) == ([earlier], "earlier")


@pytest.mark.parametrize("name", ["../escaped", "{here}/escaped", "link/escaped"])
def test_a_download_never_writes_outside_its_folder(client, proxy, tmp_path, name):
    task, packed = client.wait(client.submit(sh())), io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(name.format(here=tmp_path), "x")
    Path("out").mkdir(), Path("out/link").symlink_to(tmp_path)
    proxy.once(f"GET {task.route}files.zip", answer_with(200, packed.getvalue()))
    with pytest.raises(ClientError, match="outside"):
        client.download(task, "out")
    assert not Path("escaped").exists()


def test_a_log_is_followed_through_a_new_attempt(client, gate):
    code = f"{gate.is_open} && echo second && exit; echo first; {gate.wait}; echo last; exit 1"
    task = client.submit(sh(code, retries=1, launch="manual"))
    log = client.logs(task, follow=True)
    client.start(task)
    assert next(log) == b"first\n"
    gate.open()
    assert b"".join(log) == b"last\nsecond\n"


def test_a_running_task_gives_the_files_that_it_has_so_far(client, gate):
    task = client.submit(sh(f"echo 1 >early; echo ready; {gate.wait}"))
    until(lambda: b"".join(client.logs(task)))
    assert Path("now/early") in client.download(task, "now")
    gate.open()
