"""The shared connection, against real OpenSSH servers on loopback."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE

import pytest
from pydantic import ValidationError

from providers.interface import ProviderError
from providers.transports.ssh import SshSettings, backoff, login
from providers.transports.ssh.diagnosis import diagnose
from tests.live import kill, until
from tests.providers.ssh.lab import answer, fingerprint, locked_key, refusal, works
from tests.testbeds.sshd import SSHD, make_key

pytestmark = pytest.mark.skipif(not SSHD, reason="sshd is not installed")


@pytest.mark.parametrize(
    "bad",
    [
        *({"host": host} for host in ("", "-oProxyCommand=x", "a b", "a\n", "%h", "a;b", "a'")),
        *({"user": user} for user in ("-l", "a b", "a\nPort 1", "%u", '"a"', "$(a)")),
        *({"key_file": path} for path in ("key", "~/key", "/a\nb", "/%d", '/a"b', "/${HOME}")),
        *({"jump": hop} for hop in ("-J", "a b", "a:b", "a:0", "a\n", [{"host": "a", "x": 1}], 3)),
        *({"host_key": key} for key in ("SHA256:abc", "ssh-ed25519 AAAA", "ssh-rsa A")),
        {"known_hosts_file": "known_hosts"},
        {"port": 65536},
        {"password": "secret"},
    ],
    ids=json.dumps,
)
def test_values_cannot_become_options(bad):
    with pytest.raises(ValidationError):
        SshSettings(**{"host": "cluster"} | bad)


def test_jump_hosts_are_strings_or_mappings():
    jump = ["a", "me@lab.org@b:23", "[::1]:24", {"host": "d", "key_file": "/d"}]
    settings = SshSettings(host="e", key_file="/my key", jump=jump)
    assert [(hop.user, hop.host, hop.port, hop.key_file) for hop in settings.route] == [
        ("", "a", 22, "/my key"),
        ("me@lab.org", "b", 23, "/my key"),
        ("", "::1", 24, "/my key"),
        ("", "d", 22, "/d"),
        ("", "e", 22, "/my key"),
    ]
    assert SshSettings(host="e", jump="a").jump == settings.jump[:1]
    assert SshSettings(**settings.model_dump()) == settings


def test_many_processes_and_threads_share_one_login(lab):
    connection = lab.connection()
    assert not connection.is_open() and not lab.folder.exists()
    others = [lab.elsewhere(connection, "open") for _ in range(3)]
    until(lab.folder.exists)
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(works, [connection] * 6))
    assert [other.wait() for other in others] == [0, 0, 0]
    assert answer(connection, "echo 'a  b'; exit 3") == ("a  b\n", 3)
    assert lab.sshd.logins() == 1


def test_the_master_outlives_its_starter_and_holds_nothing_of_it(lab):
    connection = lab.connection()
    env = os.environ | {"DATABASE_URL": "postgres://secret", "KRB5CCNAME": "FILE:ticket"}
    starter = lab.elsewhere(connection, "open", env=env, stdout=PIPE, stderr=PIPE)
    assert starter.communicate(timeout=30) == (b"", b"")
    (master,) = lab.clients()
    assert os.getsid(master.pid) == master.pid
    assert not master.open_files()
    assert master.environ()["KRB5CCNAME"] == "FILE:ticket"
    assert "DATABASE_URL" not in master.environ()
    assert lab.folder.stat().st_mode & 0o777 == 0o700
    assert works(connection) and lab.sshd.logins() == 1


def test_a_channel_never_logs_in_by_itself(lab):
    lab.sshd = sshd = lab.server("MaxSessions 1", "LogLevel VERBOSE")
    connection = lab.connection()
    assert answer(connection) == ("", 255)
    connection.open()
    with connection.channel("echo; cat", stdin=PIPE, stdout=PIPE) as only:
        only.stdout.readline()
        assert answer(connection) == ("", 255)
    connection.close()
    assert answer(connection) == ("", 255)
    assert sshd.count("Connection from") == 1


def test_a_cut_link_or_a_killed_master_is_replaced(lab):
    connection = lab.connection()
    connection.open()
    lab.drop(connection)
    assert works(connection)
    kill(lab.clients())
    until(lambda: not connection.is_open())
    assert works(connection) and lab.sshd.logins() == 3


def test_new_settings_close_the_old_master_of_that_resource_only(lab):
    old, other = lab.connection(), lab.connection("other")
    new = lab.connection(host_key=lab.sshd.host_key)
    assert works(old) and works(other)
    assert answer(new) == ("", 255)
    assert works(new) and other.is_open() and not old.is_open()
    new.close()
    other.close()
    until(lambda: not lab.clients())


def test_the_first_host_key_is_pinned_until_another_is_given(lab):
    connection, sshd = lab.connection(), lab.sshd
    assert connection.fingerprint() == ""
    connection.open()
    first = fingerprint(sshd)
    sshd.change_host_key()
    lab.drop(connection)
    words = refusal(connection)
    assert "has changed" in words and fingerprint(sshd) in words and "host_key" in words
    assert connection.fingerprint() == first and sshd.logins() == 1
    assert works(lab.connection(host_key=sshd.host_key))
    assert connection.fingerprint() == fingerprint(sshd)


def test_a_wrong_given_key_is_refused_and_pins_nothing(lab):
    wrong = lab.connection(host_key=make_key(lab.root / "other"))
    words = refusal(wrong)
    assert f"is not the one given (it offers {fingerprint(lab.sshd)})" in words
    assert f"ssh-keyscan -p {lab.sshd.port} 127.0.0.1" in words
    assert lab.connection().fingerprint() == "" and lab.sshd.logins() == 0


def test_a_known_hosts_file_is_strict_and_mending_it_tries_at_once(lab):
    file = lab.root / "known hosts"
    connection = lab.connection(known_hosts_file=str(file))
    assert "correct known_hosts_file" in refusal(connection)
    file.touch()
    assert f"is unknown (it offers {fingerprint(lab.sshd)})" in refusal(connection)
    file.write_text(f"[127.0.0.1]:{lab.sshd.port} {lab.sshd.host_key}\n")
    assert works(connection) and connection.fingerprint() == fingerprint(lab.sshd)


def test_a_refused_login_names_the_key_and_is_not_repeated_by_any_process(lab):
    connection = lab.connection(key_file="")
    words = refusal(connection)
    assert words.endswith(connection.public_key()) and "authorized_keys" in words
    lab.sshd.authorized_keys.write_text(lab.connection("other", key_file="").public_key())
    assert words in lab.elsewhere(connection, "open", stderr=PIPE).communicate()[1].decode()
    assert lab.sshd.logins() == 0
    assert works(connection, now=True)


def test_a_new_key_file_tries_at_once(lab):
    connection = lab.connection()
    make_key(lab.sshd.folder / "client_key")
    refusal(connection)
    lab.sshd.authorized_keys.write_text(make_key(lab.sshd.folder / "client_key"))
    assert works(connection)


@pytest.mark.parametrize(
    ("permanent", "waits"),
    [(False, [1, 2, 4, 8, 16, 32, 60, 60]), (True, [300, 600, 1200, 2400, 4800, 9600, 19200])],
)
def test_the_wait_doubles(tmp_path, clock, permanent, waits):
    memory = backoff.Backoff(tmp_path / "last", "")
    for wait in waits:
        memory.failed(ProviderError("no", permanent))
        clock.now += wait - 0.5
        with pytest.raises(ProviderError, match="no"):
            memory.check()
        clock.now += 0.5
        memory.check()


def test_a_host_that_is_down_is_tried_again_after_the_wait(lab, clock):
    connection = lab.connection()
    lab.sshd.stop()
    words = refusal(connection, permanent=False)
    assert "refused the connection" in words
    lab.sshd.start()
    assert refusal(connection, permanent=False) == words
    clock.now += 1
    assert works(connection)


def test_a_host_that_keeps_hanging_up_is_not_hammered(lab, clock, monkeypatch):
    monkeypatch.setattr(backoff, "FREE_DROPS", 1)
    connection = lab.connection()
    for _ in range(2):
        connection.open()
        lab.drop(connection)
    assert "keeps dropping" in refusal(connection, permanent=False)


def test_a_silent_host_times_out(lab, monkeypatch):
    monkeypatch.setattr(login, "CONNECT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        connection = lab.connection(port=silent.getsockname()[1])
        assert "timed out" in refusal(connection, permanent=False)
    assert not lab.clients()


def test_a_bad_key_file_is_named_without_a_login(lab):
    connection, key = lab.connection(), lab.sshd.folder / "client_key"
    key.chmod(0o644)
    assert "chmod 600" in refusal(connection)
    locked_key(lab.sshd)
    assert "has a passphrase" in refusal(connection)
    key.write_text("a secret\n")
    assert "is not a private key" in refusal(connection)
    key.unlink()
    assert "is missing" in refusal(connection)
    assert lab.sshd.count("preauth") == 0


def test_a_server_without_ssh_says_so(lab, monkeypatch):
    monkeypatch.setenv("PATH", str(lab.root))
    assert "install the OpenSSH client" in refusal(lab.connection())


def test_jump_hosts_are_passed_in_order_and_pinned(lab, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/false")
    first, second = lab.server(), lab.server()
    first.authorized_keys.write_text(lab.sshd.authorized_keys.read_text())
    connection = lab.connection(jump=[f"127.0.0.1:{first.port}", second.settings])
    assert works(connection)
    assert [sshd.logins() for sshd in lab.servers] == [1, 1, 1]
    connection.close()
    until(lambda: not lab.clients())
    second.stop()
    second.change_host_key()
    second.start()
    words = refusal(connection)
    assert f"the jump host 127.0.0.1 (port {second.port}) has changed" in words
    assert fingerprint(second) in words


def test_the_host_at_fault_on_the_way_is_named(lab):
    gate, closed = lab.server(), lab.server("AllowTcpForwarding no")
    assert "does not forward" in refusal(lab.connection(jump=[closed.settings]))
    words = refusal(lab.connection(jump=f"127.0.0.1:{gate.port}"))
    assert words.startswith(f"the jump host 127.0.0.1 (port {gate.port}) refused the login")
    lab.sshd.stop()
    words = refusal(lab.connection(jump=[gate.settings]), permanent=False)
    assert words.startswith(f"127.0.0.1 (port {lab.sshd.port}) refused the connection")


def test_a_name_that_is_not_found_is_named():
    said = "ssh: Could not resolve hostname clutser: Name or service not known"
    error = diagnose(said, SshSettings(host="clutser").route, [""], "cluster")
    assert str(error).startswith("the name clutser was not found") and not error.permanent
