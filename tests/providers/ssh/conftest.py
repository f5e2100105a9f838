from types import SimpleNamespace

import pytest

from providers.transports.ssh import backoff
from tests.live import kill, processes_in
from tests.providers.ssh.lab import Lab


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    lab = Lab(tmp_path)
    yield lab
    for sshd in lab.servers:
        sshd.stop()
    kill(processes_in(lab.folder))


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000)
    monkeypatch.setattr(backoff, "time", SimpleNamespace(time=lambda: clock.now))
    return clock
