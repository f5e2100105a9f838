import shutil
import subprocess
from pathlib import Path

import pytest

from providers import shell
from providers.interface import ProviderError
from scheduler.actions import catalog
from tests.conftest import bench_catalog, sh

needs_modules = pytest.mark.skipif(
    not any(Path("/usr/share", name, "init/bash").exists() for name in ("modules", "Modules")),
    reason="environment-modules is not installed",
)


@pytest.fixture
def modules(tmp_path):
    folder = tmp_path / "modules"
    folder.mkdir()
    (folder / "good").write_text("#%Module\nsetenv FROM_MODULE loaded\n")
    (folder / "broken").write_text('#%Module\nerror "no licence"\n')
    return folder


def after(lines, *argv, **options):
    script = f'{shell.set_up(lines)}\nexec "$@"'
    options.setdefault("input", "")
    argv = [shutil.which("bash"), "-c", script, "bash", *argv]
    return subprocess.run(argv, capture_output=True, text=True, **options)


@pytest.mark.parametrize(
    "line",
    [
        "TOKEN=hunter2 false",
        "export TOKEN=hunter2; )",
        "export TOKEN='hunter2",
        "printf unfinished >&2; exit 0",
        "set -u; echo $NOT_SET hunter2",
    ],
)
def test_a_line_that_fails_is_the_last_word_and_is_not_quoted(line):
    done = after([line], "echo", "ran")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.splitlines()[-1] == shell.SETUP_FAILED and "hunter2" not in done.stderr


def test_a_vendors_script_may_stumble_and_gets_neither_arguments_nor_input(tmp_path):
    (tmp_path / "vars.sh").write_text('false; read -r line; export SEEN="$#$line"; set -- x\n')
    lines = ["if true; then", f". {tmp_path}/vars.sh", "fi", "[ -e /none ] && false  # optional"]
    done = after(lines, "sh", "-c", 'echo "$SEEN $0"; cat', "a b", input="input\n")
    assert (done.stdout, done.stderr) == ("0 a b\ninput\n", "")


@needs_modules
@pytest.mark.on("ssh", "pbs-pro")  # a login shell, and one that is not
def test_a_resource_loads_modules_and_one_that_fails_is_its_problem(bench, modules):
    lines = ["export TOKEN=hunter2", f"module use {modules}"]
    provider = bench.connect(settings={"setup": [*lines, "module load good"]})
    answer = provider.transport.call("command", argv=["printenv", "FROM_MODULE"], env={})
    assert answer["out"] == "loaded\n"
    with pytest.raises(ProviderError, match="`setup` lines failed.*no licence") as raised:
        bench.connect(settings={"setup": [*lines, "module load broken"]}).poll()
    assert raised.value.permanent and "hunter2" not in str(raised.value)


@needs_modules
def test_a_confined_task_loads_modules_and_one_that_fails_is_its_reason(cycle, admin_api, modules):
    def run(module):
        document = bench_catalog()
        setup = ["export TOKEN=hunter2", f"module use {modules}", f"module load {module}"]
        document["installations"][0] |= {"setup": setup, "readable": [str(modules)]}
        catalog.apply(document)
        made = admin_api.post("/api/v1/tasks/", sh('[ "$FROM_MODULE" = loaded ]')).json()
        task = cycle.finish(made)
        assert "hunter2" not in admin_api.get(f"/api/v1/tasks/{task.pk}/").content.decode()
        return task

    assert run("good").state == "completed"
    failed = run("missing")
    assert (failed.state, failed.reason_code) == ("failed", "setup_failed")
    assert "missing" in failed.reason
