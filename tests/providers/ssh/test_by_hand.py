"""Logins that take a person: a second factor, or a locked key."""

import signal
import subprocess
import tempfile
from subprocess import DEVNULL

import pytest

from providers.transports.ssh.diagnosis import took_more_than_a_key
from tests.live import until
from tests.providers.ssh.lab import answer, locked_key, refusal, works
from tests.testbeds.sshd import SSHD

pytestmark = pytest.mark.skipif(not SSHD, reason="sshd is not installed")


def test_a_host_that_wants_a_second_factor_says_so(lab):
    lab.sshd = lab.server("AuthenticationMethods publickey,publickey")
    assert "set second_factor" in refusal(lab.connection())


@pytest.mark.parametrize("second_factor", [True, False])
def test_a_login_by_hand_outlives_the_terminal_and_is_never_repeated(lab, second_factor):
    (lab.root / "banner").write_text("Have your token ready\n")
    gate = lab.server(f'Banner "{lab.root}/banner"')
    locked_key(gate)
    connection = lab.connection(second_factor=second_factor, jump=[gate.settings])
    assert "`jobferry connect cluster`" in refusal(connection)
    code, screen = lab.log_in(connection, "wrong\n", "open sesame\n")
    assert code == 0 and "Have your token ready" in screen and "debug1" not in screen
    assert works(connection)
    lab.drop(connection)
    assert "a person must log in" in refusal(connection, now=True)
    assert lab.sshd.logins() == gate.logins() == 1


@pytest.mark.parametrize("inherited", [signal.SIG_DFL, signal.SIG_IGN])
def test_a_login_by_hand_can_be_given_up(lab, request, inherited):
    before = signal.signal(signal.SIGINT, inherited)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    locked_key(lab.sshd)
    code, screen = lab.log_in(lab.connection(), "\x03")
    assert code and "did not finish" in screen and not lab.clients()


def test_a_login_by_hand_with_a_key_alone_is_repeated_unattended(lab):
    connection = lab.connection()
    assert lab.log_in(connection)[0] == 0
    lab.drop(connection)
    assert works(connection)


def test_second_factor_stops_even_a_login_that_would_work(lab):
    connection = lab.connection(second_factor=True)
    assert "`jobferry connect cluster`" in refusal(connection, now=True)
    assert lab.sshd.logins() == 0


def test_a_locked_key_works_through_an_agent_that_is_not_forwarded(lab, monkeypatch):
    connection, key = lab.connection(), lab.sshd.settings["key_file"]
    with tempfile.TemporaryDirectory() as short:  # a socket's path has about 100 bytes
        monkeypatch.setenv("SSH_AUTH_SOCK", path := f"{short}/agent")
        with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=DEVNULL) as agent:
            try:
                until(lambda: subprocess.run(["ssh-add", "-q", key]).returncode == 0)
                argv = ["ssh-keygen", "-p", "-P", "", "-N", "open sesame", "-f", key]
                subprocess.run(argv, check=True)
                connection.open()
                assert answer(connection, "printenv SSH_AUTH_SOCK") == ("", 1)
            finally:
                agent.kill()


@pytest.mark.parametrize(
    ("said", "more"),
    [
        ("debug1: Authentication succeeded (publickey).", False),
        ("debug1: Authentication succeeded (keyboard-interactive).", True),
        ("Authenticated with partial success.", True),
        ('Authenticated to a (via proxy) using "publickey".', False),
        ('Authenticated to a ([127.0.0.1]:22) using "password".', True),
    ],
)
def test_a_second_factor_is_noticed_in_old_and_new_wording(said, more):
    assert took_more_than_a_key(said) == more
