import csv
import json
import os
import pty
import select
import signal
import subprocess
import sys
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from jobferry.commands.values import typed_axes
from tests.conftest import sh
from tests.live import free_port

ECHO = ("-p", "code=echo answer {{ n }}")
JOBFERRY = [sys.executable, "-m", "jobferry"]


@pytest.fixture
def cli(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments, code=0, input="", **env):
        env = {key: value for key, value in (site.env | env).items() if value is not None}
        argv = [*JOBFERRY, *map(str, arguments)]
        done = subprocess.run(argv, env=env, input=input, capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr
        return done

    return call


def data(done):
    return json.loads(done.stdout)


def answers(done):
    return [row["results"].get("answer") for row in data(done)["results"]]


class Screen:
    def __init__(self, terminal, process):
        self.terminal, self.process, self.text = terminal, process, ""

    def read_until(self, words=None):
        with suppress(OSError):  # it has exited
            while words is None or words not in self.text:
                assert select.select([self.terminal], [], [], 60)[0], self.text
                self.text += os.read(self.terminal, 1 << 16).decode(errors="replace")
        assert words is None or words in self.text


@contextmanager
def at_a_terminal(site, *arguments):
    ours, theirs = pty.openpty()
    env = site.env | {"TERM": "xterm", "COLUMNS": "120"}
    argv = ["setsid", "--ctty", *JOBFERRY, *arguments]

    def interruptible():  # a test run in the background of a script ignores Ctrl-C
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(argv, env=env, preexec_fn=interruptible, **streams) as process:
        os.close(theirs)
        try:
            yield Screen(ours, process)
        finally:
            process.kill()
            os.close(ours)


def test_a_login_is_checked_kept_private_and_used_only_for_its_own_server(
    cli, site, proxy, tmp_path
):
    bare = {"JOBFERRY_URL": None, "JOBFERRY_TOKEN": None, "XDG_CONFIG_HOME": str(tmp_path)}
    stored = tmp_path / "jobferry" / "login.json"
    assert "not know this token" in cli("login", site.url, input="no\n", code=2, **bare).stderr
    assert not stored.exists()
    done = cli("login", site.url, "--json", input=site.env["JOBFERRY_TOKEN"], **bare)
    assert (data(done)["username"], stored.stat().st_mode & 0o777) == ("admin", 0o600)
    cli("ls", **bare)
    cli("ls", code=2, **bare | {"JOBFERRY_TOKEN": "wins"})
    assert "no token for" in cli("ls", code=2, **bare | {"JOBFERRY_URL": proxy.url}).stderr
    assert not proxy.calls


def test_a_terminal_does_not_echo_the_token(site):
    with at_a_terminal(site, "login") as screen:
        screen.read_until("Token for")
        os.write(screen.terminal, site.env["JOBFERRY_TOKEN"].encode() + b"\n")
        screen.read_until("Logged in")
        assert site.env["JOBFERRY_TOKEN"] not in screen.text


def test_run_crosses_files_ranges_and_zipped_lists(cli):
    for name in "12":
        Path(name).write_text(name)
    code = "code=echo answer $(cat [12]){{ a }}{{ b }}{{ c }}"
    axes = ("--each", "--over", "a=3-4", "--zip", "b=5,6", "--zip", "c=7,8")
    done = cli("run", "sh", "1", "2", "-p", code, *axes, "--json")
    assert sorted(answers(done)) == [1357, 1368, 1457, 1468, 2357, 2368, 2457, 2468]


def test_a_table_is_run_and_its_results_are_printed_and_exported(cli):
    Path("t.csv").write_text("n,note\n4,a\n5,b\n")
    done = cli("run", "sh", *ECHO, "--table", "t.csv", "--label", "note", "--name", "table")
    assert [line.split()[-1] for line in done.stdout.splitlines()] == ["(eV)", "4.0", "5.0"]
    for name in ("o.csv", "o.xlsx", "o.json"):
        assert cli("get", "table", "--table", name).stdout == f"{name}\n"
    assert len(list(csv.reader(Path("o.csv").read_text().splitlines()))) == 3
    assert (
        zipfile.is_zipfile("o.xlsx") and len(json.loads(Path("o.json").read_text())["results"]) == 2
    )
    files = data(cli("get", "table", "stdout", "--to", "out", "--json"))["files"]
    assert [Path(path).read_text() for path in files] == ["answer 4\n", "answer 5\n"]


def test_run_takes_a_program_of_the_users_own(cli):
    Path("go.sh").write_text("#!/bin/sh\necho answer 9\n")
    assert cli("run", "sh", "--program", "go.sh").stdout == "answer = 9.0 eV\n"


def test_a_named_run_attaches_until_its_content_changes(cli):
    Path("in").write_text("answer 1\n")
    run = ("run", "sh", "in", "-p", "code=cat in", "--name", "once")
    first, second = cli(*run, "--detach").stdout.strip(), data(cli(*run, "--json"))
    assert (second["ref"], second["attached"], second["results"]) == (first, True, {"answer": 1})
    Path("in").write_text("answer 2\n")
    assert "--again" in cli(*run, code=2).stderr
    assert cli(*run, "--again").stdout == "answer = 2.0 eV\n"


def test_ctrl_c_detaches_and_says_how_to_come_back(cli, site, gate):
    name = "[bold]x[/red] \x1b]0;title\x07"
    run = ("run", "sh", "-p", f"code={gate.wait} # {{{{ n }}}}", "--over", "n=1-2", "--name", name)
    with at_a_terminal(site, *run) as screen:
        screen.read_until("2 running")
        os.write(screen.terminal, b"\x03")
        screen.read_until()
        assert screen.process.wait() == 130
    ref = data(cli("show", name, "--json"))["ref"]
    assert f"jobferry wait {ref}" in screen.text and f"jobferry cancel {ref}" in screen.text
    assert "[bold]x[/red]" in screen.text and "\x1b]0" not in screen.text + cli("ls").stdout
    cli("wait", ref, "--timeout", "0", code=4)
    gate.open()
    assert "Attached" in cli(*run).stderr


def test_a_failure_blocks_the_wait_until_it_is_retried(cli, gate):
    steps = [sh(gate.is_open, name="a"), sh("echo answer 1", name="b", after=["a"])]
    request = json.dumps({"name": "held", "tasks": steps}, indent="\t")
    advice = cli("submit", "-", input=request, code=3).stderr
    assert "jobferry retry w" in advice and "jobferry start" not in advice
    assert "a" in data(cli("why", "held", "--step", "b", "--json"))["reason"]
    assert [t["step"] for t in data(cli("ls", "held", "--state", "failed", "--json"))] == ["a"]
    gate.open()
    cli("retry", "held")
    assert answers(cli("wait", "held", "--json")) == [None, 1]


def test_a_manual_step_blocks_the_wait_until_it_is_started(cli):
    Path("manual.yaml").write_text("tasks: [{name: a, package: sh, launch: manual}]")
    assert "jobferry start w" in cli("submit", "manual.yaml", code=3).stderr
    cli("priority", "manual", "high")
    cli("start", "manual", "-p", "code=echo 8")
    assert cli("logs", "manual", "-f").stdout == "8\n"
    assert data(cli("show", "manual", "--step", "a", "--json"))["priority"] == "high"


def test_numbers_run_completed_tasks_again(cli):
    cli("run", "sh", *ECHO, "--over", "n=1-3", "--name", "three")
    cli("retry", "three", code=2)
    cli("retry", "three", "--numbers", "2")
    assert data(cli("logs", "three", "-n", "2", "-f", "--json")) == {"text": "answer 2\n"}
    assert [len(task["attempts"]) for task in data(cli("ls", "three", "--json"))] == [1, 2, 1]


def test_cancelled_work_exits_1(cli, site):
    task = site.submit(sh(launch="manual"))
    assert "cancelled" in cli("cancel", task["id"]).stdout
    assert data(cli("wait", task["id"], "--json", code=1))["state"] == "cancelled"


def test_a_quote_names_the_resource(cli):
    assert "bench" in cli("quote", "sh").stdout


def test_a_sweep_is_quoted_and_not_run(cli):
    before = len(data(cli("ls", "--json", "--limit", "999")))
    asked = ("run", "sh", "--over", "code=1-40", "--wall-time", "90", "--cores", "1", "--quote")
    done = cli(*asked, "--deadline", "0")
    assert done.stdout.splitlines()[-1].split()[:3] == ["in", "all", "40"]
    # Its wall times make an hour. It is less once this server has learned from other tests.
    assert 0 < data(cli(*asked, "--json"))["core_hours"] < 1.0001
    assert "deadline cannot be met" in done.stderr
    assert len(data(cli("ls", "--json", "--limit", "999"))) == before


@pytest.mark.parametrize(
    ("arguments", "stdin", "words"),
    [
        (["submit", "gone.yaml"], "", "gone.yaml: No such file"),
        (["submit", "-"], "a: 1\nb: [", "stdin, line 2: This is not valid YAML"),
        (["submit", "-"], "[1]", "Give a task"),
        (["submit", "-"], "{tasks: [1], sweep: 2, final: [], program: 3}", "mapping"),
        (["submit", "-"], "{package: sh, files: ['*.no']}", "No file fits"),
        (["submit", "-"], "{package: sh, files: ['']}", "files.0"),
        (["run", "sh", "gone"], "", "There is no file gone"),
        (["run", "sh", *ECHO, "--over", "n=1-2-3"], "", "1-2-3"),
        (["show", "w99999"], "", "no workflow w99999"),
        (["wait", "nameless"], "", "no task or workflow named"),
        (["login", "example"], "", "not a server's address"),
    ],
)
def test_bad_input_is_refused_in_plain_words(cli, arguments, stdin, words):
    done = cli(*arguments, "--json", input=stdin, code=2)
    assert words in done.stderr and words in data(done)["error"]


def test_a_server_that_is_not_there_exits_2(cli):
    assert "No answer" in cli("ls", code=2, JOBFERRY_URL=f"http://127.0.0.1:{free_port()}").stderr


def test_a_closed_pipe_ends_the_command_quietly(site):
    task = site.wait(site.submit(sh("seq 200000")))
    reader, writer = os.pipe()
    os.close(reader)
    for arguments in (["logs", str(task["id"])], ["ls"]):
        argv = [*JOBFERRY, *arguments]
        done = subprocess.run(argv, env=site.env, stdout=writer, stderr=subprocess.PIPE)
        assert (done.returncode, done.stderr) == (141, b"")
    os.close(writer)


def test_the_shell_completes_the_names_of_work(cli, site):
    site.submit(sh(name="completion"))
    asked = {"COMP_WORDS": "jobferry show compl", "COMP_CWORD": "2"}
    assert cli(_JOBFERRY_COMPLETE="bash_complete", **asked).stdout == "plain,completion\n"


def test_ls_loads_nothing_that_is_slow_to_import(cli):
    lines = cli("ls", PYTHONPROFILEIMPORTTIME="1").stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "click" in loaded and not loaded & {
        "django",
        "httpx",
        "pydantic",
        "rich",
        "yaml",
        "multiprocessing",
    }


@pytest.mark.parametrize(
    ("pair", "values"),
    [
        ("n=0-9,20", "0-9,20"),
        ("n=-0.5-0.5:0.25", "-0.5-0.5:0.25"),
        ("n=-1,0.5,1e-6", [-1, 0.5, 1e-6]),
        ("n=2-butanol,007", ["2-butanol", "007"]),
        ('n=["a,b", 1]', ["a,b", 1]),
        ("GFN=1,2", ["1", "2"]),
        ("data=1-2,*.xyz", ["1-2", "*.xyz"]),
    ],
)
def test_a_sweep_is_read_as_a_range_or_as_typed_values(pair, values):
    package = {"params": {"gfn": {"type": "string"}}, "inputs": {"data": {}}}
    assert list(typed_axes(package, [pair]).values()) == [values]
