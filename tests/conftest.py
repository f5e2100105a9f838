import os
from contextlib import ExitStack

import pytest
from django.conf import settings as django_settings
from django.contrib.auth.models import Group
from hypothesis import settings as hypothesis_settings
from rest_framework.test import APIClient

from scheduler.actions import catalog
from scheduler.cycle.lease import Lease
from scheduler.cycle.passes import run_pass
from scheduler.models import Pass, Task, Token, User
from tests.live import kill, live_site, processes_in, until
from tests.testbeds import places

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _end_runners():
    yield
    kill(processes_in(django_settings.DATA))


@pytest.fixture(autouse=True)
def _quick_passwords(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


def pytest_generate_tests(metafunc):
    """A test with the fixture `place` runs on each place that its mark `on` names."""
    if "place" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("on")
        names = [name for name in (mark.args if mark else ["local"]) if name in places.CHOSEN]
        metafunc.parametrize("place", names, indirect=True)


@pytest.fixture(scope="session")
def _started_places():
    with ExitStack() as stack:
        yield stack, {}


@pytest.fixture
def place(request, _started_places):
    stack, started = _started_places
    if request.param not in started:
        try:
            started[request.param] = stack.enter_context(places.started(request.param))
        except places.Missing as missing:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(missing))
    place = started[request.param]
    if place.sshd:
        place.sshd.start()
    yield place
    place.clear()


def bench_catalog(cores=4, **settings):
    """The resource `bench` on this machine, and `sh`, which runs its parameter `code`."""
    node = {"name": "n1", "cores": cores, "memory_mb": 4000, "software": ["linux"]}
    return {
        "resources": [{"name": "bench", "nodes": [node], "settings": settings}],
        "packages": [
            {
                "name": "sh",
                "params": {"code": {"type": "string", "default": "true"}},
                "inputs": {"data": {"required": False}},
                "command": ["{{ program }}", "-c", "{{ params.code }}"],
                "results": {"answer": {"pattern": r"^answer (\S+)", "unit": "eV"}},
            }
        ],
        "installations": [{"package": "sh", "resource": "bench", "program": "/bin/sh"}],
    }


def sh(code="true", **fields):
    return {"package": "sh", "params": {"code": code}, **fields}


def client_of(user):
    client = APIClient()
    client.default_format = "json"
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {Token.issue(user)}")
    return client


@pytest.fixture
def lab(db):
    """A group whose members may use `bench` on kernels that cannot confine fully, too."""
    return Group.objects.create(name="lab")


@pytest.fixture
def bench(lab):
    document = bench_catalog()
    document["resources"][0]["trusted_groups"] = [lab.name]
    catalog.apply(document)


@pytest.fixture
def user(lab):
    user = User.objects.create_user("user", password="secret")
    user.groups.add(lab)
    return user


@pytest.fixture
def api(user):
    return client_of(user)


@pytest.fixture
def admin_api(admin_user):
    return client_of(admin_user)


class Cycle:
    """Runs the real passes and the real runner, with this test in the place of django-q."""

    usual = ("plan", "drive", "send", "transfer", "fetch", "expand")

    def run(self, *kinds):
        for row in Pass.objects.order_by("-name"):
            if row.name.startswith(kinds or self.usual):
                lease = Lease.take(row, "test")
                run_pass(lease.name, lease.fence, lease.errors)

    def until(self, condition, seconds=60):
        return until(lambda: self.run() or condition(), seconds)

    def finish(self, task, state=None):
        """The Task once it has ended, or is in `state`. Takes a Task or its JSON."""
        row = Task.objects.get(pk=task.pk if isinstance(task, Task) else task["id"])
        self.until(lambda: row.refresh_from_db() or row.ended or row.state == state)
        return row


@pytest.fixture
def cycle(db, caplog):
    yield Cycle()
    kill(processes_in(django_settings.DATA))
    crashes = [record for record in caplog.get_records("call") if record.exc_info]
    assert not crashes


@pytest.fixture
def site(tmp_path):
    """A real server of this test's own, with an admin. The test starts it."""
    with live_site(tmp_path) as live:
        live.sign_in_as_admin()
        yield live
