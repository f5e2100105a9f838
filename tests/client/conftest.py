import pytest

from jobferry import Client
from tests.client.proxy import proxy_to
from tests.conftest import bench_catalog
from tests.live import live_site


@pytest.fixture(scope="module")
def gates(tmp_path_factory):
    """A folder that tasks can read and write, to wait for the test or to count their runs."""
    return tmp_path_factory.mktemp("gates")


@pytest.fixture(scope="module")
def site(tmp_path_factory, gates):
    with live_site(tmp_path_factory.mktemp("site")) as site:
        site.env["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))
        site.sign_in_as_admin()
        site.apply(bench_catalog(writable=[str(gates)]))
        site.start()
        yield site


@pytest.fixture
def gate(gates, request):
    return Gate(gates / str(abs(hash(request.node.name))))


class Gate:
    def __init__(self, path):
        self.path = path
        self.wait = f"until [ -e {path} ]; do sleep 0.05; done"
        self.is_open = f"test -e {path}"

    def open(self):
        self.path.touch()


@pytest.fixture
def proxy(site):
    with proxy_to(site) as proxy:
        yield proxy
        assert not proxy.faults


@pytest.fixture
def client(site, proxy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Client(proxy.url, site.env["JOBFERRY_TOKEN"], patience=60)
