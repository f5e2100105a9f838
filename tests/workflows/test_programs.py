import io
import zipfile
from pathlib import Path

import pytest
from django.conf import settings
from django.contrib.auth.models import Permission
from django.core.files.uploadedfile import SimpleUploadedFile

from scheduler.actions import catalog
from scheduler.models import Resource

SCRIPT = {"name": "my script", "text": '#!/bin/sh\r\necho "square $(($1 * $1))"\r\n'}
TASK = {"package": "program", "name": "run", "params": {"args": ["{{ n }}"]}}


@pytest.fixture
def allowed(bench, lab):
    lab.permissions.add(Permission.objects.get(codename="run_own_programs"))
    catalog.apply({"installations": [{"package": "program", "resource": "bench"}]})


def upload_zip(api, members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    file = SimpleUploadedFile("folder.zip", content.getvalue())
    return api.post("/api/v1/files/", {"file": file}, "multipart").json()["id"]


def test_an_own_program_takes_a_right(refusal):
    assert "take a right" in refusal(TASK, program=SCRIPT)


@pytest.mark.usefixtures("allowed")
def test_a_script_runs_for_each_task_and_its_results_are_read(submit):
    results = {"square": {"pattern": r"square (\d+)", "type": "integer"}}
    flow = submit(sweep={"task": TASK, "over": {"n": "2-4"}}, program=SCRIPT | {"results": results})
    assert flow.rest() == "completed"
    assert [task.results["square"] for task in flow.tasks("run")] == [4, 9, 16]


@pytest.mark.usefixtures("allowed")
def test_a_folder_is_unpacked_once_and_no_task_can_change_it(submit, api):
    code = '#!/bin/sh\ncd /; echo changed > "$JOBFERRY_PROGRAM/data"; cat "$JOBFERRY_PROGRAM/data"'
    program = {"file": upload_zip(api, {"bin/go": code, "data": "kept"}), "run": "bin/go"}
    flow = submit(sweep={"task": TASK, "over": {"n": "1-6"}}, program=program)
    assert flow.rest() == "completed"
    resource = Resource.objects.get(name="bench")
    assert len(list(Path(settings.DATA).glob(f"**/{resource.key.hex[:12]}/inputs/*"))) == 1
    assert api.get(f"/api/v1/tasks/{flow.tasks('run')[0].pk}/files/").json()["results"] == []
    if "files" in resource.protections:
        assert {flow.stdout(task) for task in flow.tasks("run")} == {"kept"}


@pytest.mark.usefixtures("allowed")
def test_a_program_that_cannot_run_is_refused(refusal, api):
    task = {"package": "program"}
    assert "needs a `program`" in refusal(task)
    assert "#!/bin/bash" in refusal(task, program={"name": "x", "text": "echo"})
    folder = upload_zip(api, {"solve": "#!/bin/sh"})
    assert "Did you mean 'solve'" in refusal(task, program={"file": folder, "run": "slove"})
    assert "Name the file" in refusal(task, program={"file": folder})
    outside = upload_zip(api, {"../solve": "#!/bin/sh"})
    assert "stays in" in refusal(task, program={"file": outside, "run": "solve"})


@pytest.mark.usefixtures("allowed")
def test_a_value_stays_one_argument_whatever_it_holds(submit):
    values = ["acetic acid", "C/C=C\\C", "2,2'-bipyridine", ""]
    task = TASK | {"params": {"args": "{{ m }} 'x {{ m }}'"}}
    program = {"name": "show", "text": '#!/bin/sh\nprintf "[%s]" "$@"'}
    flow = submit(sweep={"task": task, "over": {"m": values}}, program=program)
    assert flow.rest() == "completed"
    assert list(map(flow.stdout, flow.tasks("run"))) == [f"[{m}][x {m}]" for m in values]
