import pytest

from scheduler.actions import catalog
from scheduler.actions.workflows.advancing import advance, advance_slowly
from scheduler.models import Task
from scheduler.models.writing import writing
from tests.conftest import bench_catalog


def step(name, code="true", **fields):
    params = {"code": code, **fields.pop("params", {})}
    return {"name": name, "package": "sh", "params": params, **fields}


def settle():
    """Move all workflows on, without running a task."""
    while True:
        with writing():
            more = advance()
        if not (advance_slowly() or more):
            return


class Flow:
    """A workflow as its user sees it through REST, while the real cycle runs."""

    def __init__(self, api, cycle, body):
        response = api.post("/api/v1/workflows/", body)
        assert response.status_code == 201, response.json()
        self.api, self.cycle, self.answer = api, cycle, response.json()
        self.url = f"/api/v1/workflows/{self.answer['id']}/"

    def get(self):
        return self.api.get(self.url).json()

    def rest(self):
        """Its state, once nothing moves by itself."""
        self.cycle.until(lambda: self.get()["state"] not in ("queued", "running"))
        return self.get()["state"]

    def post(self, verb, **body):
        return self.api.post(f"{self.url}{verb}/", body)

    def tasks(self, name):
        own = Task.objects.filter(workflow=self.answer["id"], step__name=name)
        return list(own.order_by("id"))

    def task(self, name):
        (task,) = self.tasks(name)
        return task

    def answers(self, name):
        return [task.results.get("answer") for task in self.tasks(name)]

    def stdout(self, task):
        task = self.task(task) if isinstance(task, str) else task
        return self.api.get(f"/api/v1/tasks/{task.pk}/stdout").getvalue().decode()

    def download(self, path):
        return self.api.get(self.url + path).getvalue()


@pytest.fixture
def submit(api, cycle, bench):
    def send(*steps, **fields):
        return Flow(api, cycle, {"name": "w", **({"tasks": steps} if steps else {}), **fields})

    return send


@pytest.fixture
def refusal(api, bench):
    def send(*steps, **fields):
        response = api.post("/api/v1/workflows/", {**({"tasks": steps} if steps else {}), **fields})
        assert response.status_code == 400, response.json()
        assert not Task.objects.exists()
        error = response.json()["errors"][0]
        return f"{error['attr']}: {error['detail']}"

    return send


@pytest.fixture
def shared(tmp_path, bench, lab):
    """A folder that tasks may write to."""
    document = bench_catalog(writable=[str(tmp_path)])
    document["resources"][0]["trusted_groups"] = [lab.name]
    catalog.apply(document)
    return tmp_path
