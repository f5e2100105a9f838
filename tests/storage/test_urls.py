"""URL inputs, against a server of this test's own on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from scheduler.models import Task
from scheduler.storage.urls import is_allowed
from tests.conftest import sh


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.0.1"),
        *("100.64.0.1", "224.0.0.1", "::1", "::", "fe80::1", "fd00::1", "fec0::1"),
        *("::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::a00:1", "2002:7f00:1::"),
    ],
)
def test_addresses_that_are_not_public_are_refused(address):
    assert not is_allowed(address)


def test_public_addresses_are_allowed():
    assert is_allowed("93.184.215.14") and is_allowed("2606:4700::1")


@pytest.fixture
def server(bench):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            away = f"http://127.0.0.2:{self.server.server_port}/in.txt"
            target = {
                "/moved": "/in.txt",
                "/away": away,
                "/loop": "/loop",
                "/odd": "http://xn--/",
            }.get(self.path)
            self.send_response(302 if target else 404 if self.path == "/missing" else 200)
            self.send_header("Location", target or "")
            self.send_header("Content-Length", "99" if self.path == "/cut" else "10")
            self.end_headers()
            self.wfile.write(b"answer 5\r\n")

        def log_message(self, *_):
            pass

    asked = []
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01]).start()
        httpd.asked = asked
        yield httpd
        httpd.shutdown()


def post(api, server, path, host="127.0.0.1"):
    source = {"url": f"http://{host}:{server.server_port}/{path}"}
    return api.post("/api/v1/tasks/", sh("cat *", inputs={"data": source}))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_a_private_url_is_a_400_and_is_never_asked(api, server, host):
    response = post(api, server, "in.txt", host)
    assert (response.status_code, response.json()["errors"][0]["attr"]) == (400, "inputs.data.url")
    assert server.asked == []


def test_only_http_is_fetched(api, bench):
    task = sh(inputs={"data": {"url": "file:///no/such/file"}})
    assert "http://" in api.post("/api/v1/tasks/", task).json()["errors"][0]["detail"]


def test_a_listed_network_is_fetched_through_a_redirect(api, server, settings, cycle):
    settings.URL_INPUT_NETWORKS = ["127.0.0.1/32"]
    task = post(api, server, "moved").json()
    assert task["reason_code"] == "fetching_inputs"
    assert cycle.finish(task).results == {"answer": 5}


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("away", "private address"),
        ("missing", "404"),
        ("loop", "302"),
        ("odd", "fetched"),
        ("cut", "did not answer"),
    ],
)
def test_a_download_that_goes_wrong_fails_its_task_with_the_cause(
    api, server, settings, cycle, path, cause
):
    settings.URL_INPUT_NETWORKS = ["127.0.0.1/32"]
    task = cycle.finish(post(api, server, path).json())
    assert (task.reason_code, cause in task.reason) == ("input_unavailable", True)


def test_the_guard_is_asked_again_at_the_download_and_a_retry_fetches_anew(
    api, server, settings, cycle
):
    settings.URL_INPUT_NETWORKS = ["127.0.0.1/32"]
    task = post(api, server, "in.txt").json()
    settings.URL_INPUT_NETWORKS = []
    assert (cycle.finish(task).state, server.asked) == ("failed", [])
    settings.URL_INPUT_NETWORKS = ["127.0.0.1/32"]
    api.post(f"/api/v1/tasks/{task['id']}/retry/")
    cycle.finish(task)
    assert Task.objects.get().results == {"answer": 5}
