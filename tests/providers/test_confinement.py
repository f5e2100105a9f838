import os
import socket
import subprocess
import sys

import pytest

from providers.runner import grants, sandbox

HERE = sandbox.protections()
pytestmark = pytest.mark.on("local", "slurm")


def needs(*protections):
    missing = set(protections) - set(HERE)
    return pytest.mark.skipif(bool(missing), reason=f"this kernel lacks {missing}")


def python(bench, code):
    return bench.run(argv=[sys.executable, "-c", code])


def test_a_task_gets_none_of_the_servers_environment(bench, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://secret")
    assert "secret" not in bench.text(bench.run("env; cat /proc/$PPID/environ"))


def test_a_resource_that_does_not_confine_says_so(bench, tmp_path):
    assert bench.connect(settings={"confine": False}).inspect().protections == []
    assert bench.run(f"touch {tmp_path}/outside")["outcome"] == "succeeded"


def test_nothing_starts_without_a_protection_that_was_promised(bench):
    bench.connect(protections=["one that is gone"])
    record = bench.run("true")
    assert (record["outcome"], "started" in record) == ("node_failure", False)


@needs("files")
@pytest.mark.parametrize("granted", [None, "readable", "writable"])
def test_the_data_folder_is_closed_even_inside_a_granted_one(bench, tmp_path, granted):
    (bench.data / "secret-key").write_text("hush")
    (tmp_path / "beside").write_text("open")
    bench.connect(settings={granted: [str(tmp_path)]} if granted else {})
    code = f"cat {tmp_path}/beside {bench.data}/secret-key {bench.data}/runners/key/key"
    assert bench.text(bench.run(code)) == ("open" if granted else "")


@needs("files")
def test_another_tasks_files_are_closed(bench):
    other = bench.first_line(bench.launch(bench.offer("echo hush > f; echo $PWD $$; sleep 60")))
    folder, pid = other.split()
    code = f"cat {folder}/f /proc/{pid}/cwd/f /proc/{pid}/root{folder}/f; touch {folder}/g"
    record = bench.run(code)
    assert (bench.text(record), os.listdir(folder)) == ("", ["f"])


@needs("files")
def test_a_task_writes_only_its_own_folder(bench, tmp_path):
    bench.connect(settings={"readable": [str(tmp_path)]})
    record = bench.run(f"touch {tmp_path}/a; touch $TMPDIR/b c && echo fine > /dev/stdout")
    assert (bench.text(record), (tmp_path / "a").exists()) == ("fine\n", False)


@needs("mounts")
def test_a_task_cannot_change_the_mode_of_an_outside_file(bench, tmp_path):
    (tmp_path / "file").touch(0o600)
    bench.run(f"chmod 777 {tmp_path}/file")
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o600


@needs("mounts")
def test_shared_memory_works_and_is_private(bench):
    record = python(bench, "import multiprocessing as m; m.Lock(); open('/dev/shm/left', 'w')")
    assert record["outcome"] == "succeeded"
    assert bench.text(bench.run("ls /dev/shm")) == ""


@needs("signals")
def test_a_task_cannot_signal_outside_processes(bench):
    with subprocess.Popen(["sleep", "60"]) as outsider:
        record = bench.run(f"kill {outsider.pid} || kill -9 $PPID")
        assert (record["code"], outsider.poll()) == ("exit_code", None)
        outsider.kill()


@needs("sockets")
@pytest.mark.parametrize("abstract", [False, True])
def test_a_task_cannot_use_outside_sockets(bench, tmp_path, abstract):
    address = f"\0jobferry-{os.getpid()}" if abstract else str(tmp_path / "s")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        record = python(bench, f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})")
    assert "PermissionError" in bench.text(record, "stderr")


def test_without_mounts_a_granted_folder_is_granted_around_the_hidden_one(tmp_path):
    for name in ("a/hidden", "a/open", "b"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "a/hidden")
    granted = grants.around(str(tmp_path), [f"{tmp_path}/a/hidden"])
    assert sorted(granted) == [f"{tmp_path}/a/open", f"{tmp_path}/b"]


@pytest.mark.parametrize(
    ("program", "granted"),
    [
        ("conda/bin/x", {"conda"}),
        ("orca/x", {"orca"}),
        ("bin/x", {"bin", "lib"}),
        (".local/bin/x", {".local/bin", ".local/lib"}),
        ("x", {"x"}),
    ],
)
def test_an_installation_never_opens_a_whole_home(tmp_path, monkeypatch, program, granted):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / program).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / program).touch(0o755)
    found = grants.installation(str(tmp_path / program), "")
    assert {os.path.relpath(path, tmp_path) for path in found} == granted


@needs("signals")
def test_a_task_sets_limits_on_itself_only(bench):
    with subprocess.Popen(["sleep", "60"]) as outsider:
        code = "import resource as r; r.setrlimit(r.RLIMIT_CPU, (99, 99)); print('own');"
        record = python(bench, f"{code} r.prlimit({outsider.pid}, r.RLIMIT_CPU, (99, 99))")
        outsider.kill()
    assert (bench.text(record), "PermissionError" in bench.text(record, "stderr")) == (
        "own\n",
        True,
    )


@needs("mounts")
def test_files_in_shared_memory_count_as_memory(bench):
    record = bench.run("head -c 100000000 /dev/zero > /dev/shm/x", memory_mb=50)
    assert record["outcome"] == "out_of_memory"
