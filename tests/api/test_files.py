import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.conftest import sh

pytestmark = pytest.mark.usefixtures("bench")


def upload(api, content, **headers):
    file = SimpleUploadedFile("my input.txt", content)
    return api.post("/api/v1/files/", {"file": file}, format="multipart", **headers)


@pytest.mark.parametrize("size", [0, 5, 3_000_000])
def test_an_upload_reaches_its_task_under_its_name(api, cycle, size):
    file = upload(api, bytes(size)).json()
    assert (file["name"], file["size"]) == ("my input.txt", size)
    task = sh("echo answer $(wc -c < 'my input.txt')", inputs={"data": {"file": file["id"]}})
    assert cycle.finish(api.post("/api/v1/tasks/", task).json()).results == {"answer": size}


def test_an_upload_honours_its_key(api):
    first, again, other = (upload(api, c, HTTP_IDEMPOTENCY_KEY="k") for c in (b"a", b"a", b"b"))
    assert (again.json(), other.status_code) == (first.json(), 409)


def test_a_post_without_a_file_names_the_field(api):
    assert api.post("/api/v1/files/", {}, format="multipart").json()["errors"][0]["attr"] == "file"


@pytest.mark.parametrize("ending", ["; sleep 600", ""])
def test_logs_and_files_are_served_in_ranges_while_it_runs_and_after(api, cycle, ending):
    task = api.post("/api/v1/tasks/", sh(f"printf 0123456789 | tee page.html{ending}")).json()
    url = f"/api/v1/tasks/{task['id']}/"
    assert api.get(url + "stdout").getvalue() == b""
    cycle.until(lambda: len(api.get(url + "files/page.html").getvalue()) == 10)
    cycle.finish(task, "running" if ending else None)
    for path in ("stdout", "files/page.html"):
        for header, status, body in [
            ("", 200, b"0123456789"),
            ("bytes=2-4", 206, b"234"),
            ("bytes=8-", 206, b"89"),
            ("bytes=8-99", 206, b"89"),
            ("bytes=-3", 206, b"789"),
            ("lines=1", 200, b"0123456789"),
        ]:
            response = api.get(url + path, HTTP_RANGE=header, HTTP_ACCEPT="text/plain")
            assert (response.status_code, response.getvalue()) == (status, body)
            assert "html" not in response["Content-Type"]
        past = api.get(url + path, HTTP_RANGE="bytes=10-")
        assert (past.status_code, past["Content-Range"]) == (416, "bytes */10")
    for path in ("nothing", "../../../key", "%00", "."):
        assert api.get(f"{url}files/{path}").status_code == 404
