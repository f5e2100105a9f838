import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from providers import shell
from providers.interface import Context, ProviderError
from providers.kinds.direct import Direct
from providers.transports.ssh import Connection, SshSettings
from tests.live import kill, processes_in, until
from tests.testbeds.sshd import SSHD, Sshd

pytestmark = pytest.mark.skipif(not SSHD, reason="sshd is not installed")


class Host:
    def __init__(self, folder):
        self.folder, self.sshd = folder, None
        self.home, self.workdir = folder / "sshd" / "home", folder / "work"
        self.home.mkdir(parents=True)

    def start(self, *config, login=""):
        """`login` stands in for the account's shell, and finds its command in $1."""
        if login:
            (self.folder / "login").write_text(login)
            config += (f'ForceCommand sh {self.folder}/login "$SSH_ORIGINAL_COMMAND"',)
        self.sshd = Sshd(self.folder / "sshd", *config)
        self.sshd.start()
        self.connection = Connection(
            SshSettings(**self.sshd.settings), self.folder / "ssh", "key", "far"
        )
        return self.provider()

    def provider(self, line="look", **settings):
        return Direct(
            Context("key", settings, str(self.workdir), self.folder, ssh=self.connection, line=line)
        )


@pytest.fixture
def host(tmp_path):
    made = Host(tmp_path)
    yield made
    if made.sshd:
        made.sshd.stop()
    kill(processes_in(tmp_path))


def says(provider, code):
    return provider.transport.call("command", argv=["sh", "-c", code], env={})["out"].strip()


def problem(provider):
    with pytest.raises(ProviderError) as raised:
        provider.transport.call("lacking", names=[])
    return str(raised.value)


@pytest.mark.parametrize(
    ("name", "file", "text"),
    [
        ("tcsh", ".tcshrc", "echo -n Hello\nset answer = $<\n"),
        ("fish", ".config/fish/config.fish", "echo -n Hello\nhead -n1\n"),
        ("bash", ".bash_profile", "printf 'Hello \\377'; read; cat; echo Hello >&2\n"),
    ],
)
def test_any_login_shell_will_do_though_it_prints_and_reads(host, name, file, text):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    (host.home / file).parent.mkdir(parents=True, exist_ok=True)
    (host.home / file).write_text(text)
    host.start(login=f'unset XDG_CONFIG_HOME; exec {name} -c "$1"')
    assert says(host.provider(setup=["export WORD='it works!'"]), "echo $WORD") == "it works!"
    assert "Hello" not in problem(host.provider(setup=["false"]))


def test_start_up_files_that_never_let_us_through_are_named(host):
    (host.home / ".bash_profile").write_text("exec sh\n")
    assert "start-up files" in problem(host.start())


def test_start_up_files_that_wait_for_ever_are_named(host):
    provider = host.start(login="cat >/dev/null")
    provider.transport.patience = 0.5
    assert "start-up files" in problem(provider)


def old_python(folder):
    """A folder whose `python3` is 3.6, or else a stand-in that answers as that would."""
    folder.mkdir()
    real = sorted(Path.home().glob(".pyenv/versions/3.6*/bin/python3"))
    code = f'exec {real[0]} "$@"' if real else '[ "$1" = -V ] && echo Python 3.6, a stand-in'
    (folder / "python3").write_text(f"#!/bin/sh\n{code}\n")
    (folder / "python3").chmod(0o755)
    return folder


def test_a_newer_python_is_found_or_else_the_message_says_how_to_name_one(
    host, tmp_path, monkeypatch
):
    folder, setup = old_python(tmp_path / "bin"), [f"PATH={tmp_path}/bin:$PATH"]
    (folder / "python3.14").symlink_to(os.path.realpath(sys.executable))
    host.start()
    assert host.provider(setup=setup).transport.facts()["python"] == f"{folder}/python3.14"
    monkeypatch.setattr(shell, "_PYTHONS", "python3")  # as if the machine had no other
    words = problem(host.provider("other", setup=setup))
    assert "python3 is Python 3.6" in words and "setting `python`" in words
    (host.home / "mine").symlink_to(folder / "python3.14")
    assert says(host.provider(setup=setup, python="~/mine"), "echo yes") == "yes"


@pytest.mark.parametrize(("options", "why"), [("ro", "Read-only"), ("size=8k", "No space left")])
def test_a_work_folder_that_takes_nothing_is_named_with_the_cure(host, options, why):
    host.workdir.mkdir()
    mount = f"mount -t tmpfs -o {options} none {host.workdir}"
    if subprocess.run(f"unshare -rm {mount}", shell=True, capture_output=True).returncode:
        pytest.skip("this account cannot mount")
    words = problem(host.start(login=f'exec unshare -rm sh -c "{mount}; $1"'))
    assert f"{host.workdir}: {why}" in words and "`workdir`" in words


def test_many_calls_make_one_login_and_one_shell(host):
    host.start()
    assert len({says(host.provider(), "echo $PPID") for _ in range(30)}) == 1
    assert says(host.provider("other"), "echo yes") == "yes"
    assert host.sshd.logins() == 1


def test_a_connection_that_drops_in_a_call_says_why_and_comes_back(host):
    provider, reach = host.start(), host.connection.open
    assert says(provider, "echo yes") == "yes"

    def drop_once_reached():
        provider.transport.reach = reach
        host.sshd.stop()
        until(lambda: not host.connection.is_open())

    provider.transport.hang_up()
    provider.transport.reach = drop_once_reached
    assert f"(port {host.sshd.port}) refused the connection" in problem(provider)
    host.sshd.start()
    host.connection.open(now=True)
    assert says(provider, "echo yes") == "yes"
    with pytest.raises(ProviderError, match="cut off; it will be opened again"):
        says(provider, "kill -9 $PPID")
    assert says(provider, "echo yes") == "yes"


def test_a_server_that_allows_too_few_sessions_is_named(host):
    assert says(host.start("MaxSessions 1"), "echo yes") == "yes"
    words = problem(host.provider("other"))
    assert "MaxSessions" in words and "UNKNOWN" not in words


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("in_setup", [False, True])
def test_a_worker_killed_halfway_spoils_no_later_answer(host, in_setup):
    host.start()
    host.connection.open()
    began, go = host.folder / "began", host.folder / "go"
    hold = f"touch {began}; until [ -e {go} ]; do sleep 0.02; done"
    provider = host.provider(setup=[hold] * in_setup)
    if not (worker := os.fork()):
        try:
            says(provider, f"{hold}; echo stale")
        finally:
            os._exit(0)
    until(began.exists)
    os.kill(worker, signal.SIGKILL)
    os.waitpid(worker, 0)
    go.touch()
    assert says(provider, "echo fresh") == "fresh"
    until(lambda: sum("-T" in each.info["cmdline"] for each in processes_in(host.folder)) == 1)
