import pytest
from django.core.management import call_command

from scheduler.actions.estimates import run_of
from scheduler.actions.history import import_runs
from scheduler.actions.snapshot import read_site
from scheduler.estimation.traits import traits_of
from scheduler.models import Installation, Package, Pass, Resource, Sample, Task
from scheduler.models.passes import FIT
from scheduler.problems import Refused
from tests.catalog.bundled import samples

pytestmark = pytest.mark.usefixtures("bench")

HEADER = "package,cores,machine,seconds"
JOBS = "JobID|JobName|User|Partition|AllocCPUS|Elapsed|State\n"


def imported(text, **options):
    return import_runs(text.encode(), **options)


def job(number, name):
    return f"{number}|{name}|user|low|4|00:01:00|COMPLETED\n"


def test_an_imported_run_has_the_traits_of_the_same_live_task(admin_api):
    xtb, bench = Package.objects.get(name="xtb"), Resource.objects.get()
    Installation.objects.create(package=xtb, resource=bench, program="/bin/true")
    ((name, text),) = samples("xtb")
    given = {
        "params": {"charge": 1, "gfn": "1"},
        "inputs": {"geometry": {"name": name, "text": text}},
    }
    admin_api.post("/api/v1/tasks/", {"package": "xtb", "method": "sp", **given})
    task = Task.objects.get()
    more = "Method,CHARGE,gfn,Atoms,heavy atoms,listed_atoms,size,note"
    answer = imported(f"{HEADER},{more}\nXTB,2,BENCH,5,SP,1.0,1,3,1,3,{len(text)},old")
    sample, features = Sample.objects.get(), task.sizing["features"]
    assert (sample.package, sample.resource, sample.method) == ("xtb", "bench", "sp")
    assert (repr(sample.params["charge"]), sample.params) == ("1", task.params)
    assert run_of(sample, read_site()).case.traits == traits_of(task.method, task.params, features)
    assert answer.notes == ["Left out, as xtb has no such parameter or feature: note."]


def test_what_the_catalog_lacks_is_kept_and_named():
    answer = imported(f"{HEADER},size,k\nSpark,2,Cloud,5,100,3")
    sample = Sample.objects.get()
    assert (sample.package, sample.resource) == ("spark", "Cloud")
    assert (sample.params, sample.features) == ({"k": 3}, {"input_bytes": 100})
    assert [note.split("no such ")[1] for note in answer.notes] == [
        "package: spark.",
        "resource: Cloud.",
    ]


def test_equal_rows_all_count_but_only_once():
    row = "sh,1,bench,5\n"
    answers = [imported(f"{HEADER}\n{row * count}") for count in (2, 2, 3)]
    assert [(each.added, each.known) for each in answers] == [(2, 0), (0, 2), (1, 2)]


def test_one_bad_row_stops_the_whole_file():
    with pytest.raises(Refused, match="row 3, column charge: Give a whole number"):
        imported(f"{HEADER},charge\nxtb,1,bench,5,0\nxtb,1,bench,5,plus")
    assert not Sample.objects.exists()


def test_jobs_find_their_package_resource_and_person(user):
    Resource.objects.update(queues={"low": None})
    names = ["opt-ORCA_2", "jf0123456789abc", "job_script", "sorcars"]
    answer = imported(JOBS + "".join(job(*each) for each in enumerate(names)))
    sample = Sample.objects.get()
    assert (sample.package, sample.resource, sample.person) == ("orca", "bench", user.pk)
    assert [note[:14] for note in answer.notes] == ["Skipped 2 jobs", "Skipped 1 job "]


def test_dumps_that_overlap_add_each_job_once():
    imported(JOBS + job(1, "a") + job(2, "b"), package="sh")
    imported((JOBS + job(2, "b") + job(3, "c")) * 2, package="sh", resource="bench")
    assert Sample.objects.count() == 3


def test_the_command_imports_and_wakes_the_fit(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("scheduler.actions.seed.inspect_new", lambda: None)
    Pass.objects.update_or_create(name=FIT, defaults={"due_at": 1e12})
    (tmp_path / "runs.csv").write_text("cores,seconds\n1,5\n")
    call_command("importruns", tmp_path / "runs.csv", "--package=sh", "--resource=bench")
    assert capsys.readouterr().out == "Imported 1 run.\n"
    assert Pass.objects.get(name=FIT).due_at == 0
