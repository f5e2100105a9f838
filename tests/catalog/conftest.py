import os
from functools import cache

import pytest

from scheduler.actions import catalog
from scheduler.catalog import detection, documents
from scheduler.models import Task
from tests.catalog.bundled import bundled

IN_CI = ("tblite", "xtb")


@cache
def found(name):
    return detection.find(bundled(name))


class Programs:
    """The bundled packages on a node of two cores, through REST and the real cycle."""

    def __init__(self, api, cycle):
        self.api, self.cycle = api, cycle

    def install(self, name, **installation):
        if not installation:
            if not found(name):
                (pytest.fail if os.environ.get("CI") and name in IN_CI else pytest.skip)(
                    f"{name} is not installed"
                )
            installation = vars(found(name))
        own = [d for d in documents.bundled() if name in (p["name"] for p in d.get("packages", []))]
        limit = {"package": name, "max_cores": 8, "max_nodes": 1}
        installations = [{"package": name, "resource": "bench", **installation}]
        catalog.apply({"pack_limits": [limit], **own[0], "installations": installations})
        self.name = name

    def post(self, *files, **fields):
        """Files, as (name, text) or as sources, fill the slots in order."""
        slots = list(bundled(self.name).inputs)
        sources = [{"name": f[0], "text": f[1]} if isinstance(f, tuple) else f for f in files]
        inputs = dict(zip(slots, sources, strict=False))
        task = {"package": self.name, "inputs": inputs, "files": sources[len(slots) :], "cores": 1}
        return self.api.post("/api/v1/tasks/", task | fields)

    def run(self, *files, **fields):
        response = self.post(*files, **fields)
        assert response.status_code == 201, response.content
        task: Task = self.cycle.finish(response.json())
        return self.api.get(f"/api/v1/tasks/{task.pk}/").json()

    def results(self, *files, **fields):
        task = self.run(*files, **fields)
        assert task["state"] == "completed", task["reason"]
        return task["results"]

    def failure(self, *files, **fields):
        task = self.run(*files, **fields)
        assert (task["state"], task["results"]) == ("failed", {})
        return task["reason"]

    def read(self, task, path):
        return self.api.get(f"/api/v1/tasks/{task['id']}/{path}").getvalue()

    def outputs(self, task):
        listing = self.api.get(f"/api/v1/tasks/{task['id']}/files/").json()
        return {entry["path"] for entry in listing["results"]}


@pytest.fixture
def programs(bench, lab, api, cycle):
    node = {"name": "n1", "cores": 2, "memory_mb": 4000}
    catalog.apply({"resources": [{"name": "bench", "nodes": [node], "trusted_groups": [lab.name]}]})
    return Programs(api, cycle)
