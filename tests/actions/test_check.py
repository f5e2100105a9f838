import io
import os
import shutil
import sys

import pytest
from django.conf import settings as server
from django.core.management import CommandError, call_command

from providers.runner import sandbox
from scheduler.actions import catalog
from scheduler.actions.check import request_check, run_check
from scheduler.models import Pass, Resource
from tests.live import kill, live_site, processes_in, until

needs_mpi = pytest.mark.skipif(not shutil.which("mpirun"), reason="MPI is not installed")
MPIRUN = ["mpirun", "-np", "{{ cores }}"]


def tool(name, program="/bin/sh", parallel=None, detect=None, **installation):
    package = {"name": name, "command": ["{{ program }}"], "parallel": parallel}
    if detect is not None:
        package["detect"] = {"programs": [name], "pattern": r"^Tool (\S+)", **detect}
    return package, {"package": name, "resource": "far", "program": str(program), **installation}


class Far:
    def __init__(self, place, folder):
        self.place, self.folder, self.workdir = place, folder, folder / "work"

    def add(self, *tools, entry=None, **settings):
        resource = self.place.resource(self.workdir, **{"poll_seconds": 0.5, **settings})
        catalog.apply(
            {
                "resources": [resource | (entry or {})],
                "packages": [package for package, _ in tools],
                "installations": [installation for _, installation in tools],
            }
        )
        return self.resource

    @property
    def resource(self):
        return Resource.objects.get(name="far")

    def check(self, wait=60):
        """Each finding by what it is about, once nothing of the check is left."""
        found = []
        run_check(self.resource, found.append, wait)
        assert not list(self.workdir.glob("*-check"))
        until(lambda: not [p for p in processes_in(self.folder) if "-check" in str(p.info)])
        if self.place.provider == "slurm":
            until(lambda: "check" not in self.place.shell("squeue -ho %j"))
        self.failed = {each.what: each.words for each in found if each.ok is False}
        assert "Clearing up" not in [each.what for each in found], found
        return {each.what: each for each in found}

    def script(self, name, code):
        path = self.folder / name / name
        path.parent.mkdir()
        path.write_text(f"#!/bin/sh\n{code}\n")
        path.chmod(0o755)
        return path


@pytest.fixture
def far(db, place, tmp_path):
    yield Far(place, tmp_path)
    for resource in Resource.objects.exclude(ssh={}):
        resource.connection.close()
    kill(processes_in(tmp_path))


@pytest.mark.on("local", "ssh", "slurm", "pbs-pro", "gridengine", "htcondor")
def test_a_sound_resource_passes_and_nothing_is_left(far):
    scratch = far.folder / "scratch"
    program = far.script("tool", 'echo "Tool $A$B"; head -c 20000 /dev/zero')
    far.add(
        tool("tool", program, detect={}, env={"A": "1."}, setup=["export B=2"]),
        scratch=str(scratch),
    )
    found = far.check()
    assert not far.failed
    assert found["Job"].ok and "GB free" in found["Work folder"].words
    assert "answers as tool 1.2" in found["tool"].words
    assert far.resource.nodes.exists()
    assert {*far.resource.protections, *far.resource.nodes_lack} == {*sandbox.protections()}
    assert not list(scratch.iterdir())
    if far.place.sshd:
        assert far.resource.connection.fingerprint() in found["Connection"].words


def test_each_fault_of_an_installation_is_found_as_a_task_would_meet_it(far):
    (far.folder / "licence").write_text("Tool 3\n")
    reader = far.script("reader", f"cat {far.folder}/licence")
    speaker = far.script("speaker", f"touch {far.folder}/out/spoke  # a screen reader")
    (far.folder / "out").mkdir()
    far.add(
        tool("gone", "/opt/none/tool"),
        tool("none", ""),
        tool("other", far.script("other", "echo Hammer 9"), detect={}),
        tool("namesake", speaker, detect={"never_start": "(?i)SCREEN.?reader"}),
        tool("unset", setup=["export TOKEN=hunter2", "ls /no/such/module"]),
        tool("blind", reader, detect={}),
        tool("allowed", reader, detect={}, readable=[f"{far.folder}/licence"]),
        writable=[f"{far.folder}/out"],
    )
    found = far.check()
    assert (
        "no executable /opt/none/tool" in far.failed["gone"] and "`program`" in far.failed["none"]
    )
    assert "Hammer 9" in far.failed["other"]
    assert not (far.folder / "out" / "spoke").exists()
    assert "another program" in far.failed["namesake"] or sys.platform != "linux"
    assert "/no/such/module" in far.failed["unset"] and "hunter2" not in str(found)
    assert found["allowed"].ok
    if "files" in sandbox.protections():
        assert "`readable`" in far.failed["blind"]


@needs_mpi
@pytest.mark.on("slurm")
def test_each_launcher_starts_two_ranks_and_srun_is_said_to_be_unconfined(far):
    far.add(
        tool("a", parallel="mpi", launcher=MPIRUN),
        tool("b", parallel="mpi", launcher=["srun", "-n", "{{ cores }}"]),
        tool("c", parallel="mpi", launcher=["env"]),
    )
    Resource.objects.update(nodes_lack=["files"], protections=[])
    found = far.check()
    assert list(far.failed) == ["MPI (env)"] and "started 1" in far.failed["MPI (env)"]
    assert found["MPI (mpirun)"].ok and "cannot be confined" in found["MPI (srun)"].words
    assert (far.resource.nodes_lack, far.resource.protections) == ([], sandbox.protections())


@pytest.mark.on("slurm")
def test_a_job_that_does_not_start_in_time_is_cancelled_and_not_tested(far):
    queries = far.folder / "queries"
    counting = far.script("squeue", f'date +%s.%N >>{queries}; PATH=${{PATH#*:}} exec squeue "$@"')
    setup = [*far.place.setup, f"PATH={counting.parent}:$PATH"]
    far.add(directives=["--begin=now+1hour"], setup=setup, poll_seconds=1)
    queries.write_text("")
    found = far.check(wait=3)
    assert not far.failed and found["Job"].ok is None and "BeginTime" in found["Job"].words
    assert "Not tested" in found["Protections"].words
    assert 2 <= len(queries.read_text().split()) <= 5


@pytest.mark.on("slurm")
def test_a_check_clears_up_after_one_that_was_killed(far, monkeypatch):
    far.add(directives=["--begin=now+1hour"])
    with monkeypatch.context() as killed:
        killed.setattr("scheduler.actions.check.steps._Check._clear_up", lambda *_: None)
        run_check(far.resource, lambda _: None, 0)
    assert "check" in far.place.shell("squeue -ho %j")
    far.check(wait=0)


@pytest.mark.on("slurm")
@pytest.mark.parametrize(
    ("given", "what", "words"),
    [
        ({"queue": "nowhere"}, "Queue", "Correct its setting `queue`"),
        ({"directives": ["--no-such-option"]}, "Job", "no-such-option"),
    ],
)
def test_a_job_that_cannot_run_gets_its_cure(far, given, what, words):
    far.add(**given)
    far.check()
    assert list(far.failed) == [what] and words in far.failed[what]


@pytest.mark.on("slurm")
def test_a_work_folder_that_the_nodes_do_not_see_is_named(far):
    elsewhere = 'sed -i s,/jobs/,/unseen/, script; PATH=${PATH#*:} exec sbatch "$@"'
    far.add(setup=[*far.place.setup, f"PATH={far.script('sbatch', elsewhere).parent}:$PATH"])
    far.check()
    assert "before our runner started" in far.failed["Job"]
    assert "shared `workdir`" in far.failed["Job"]


@pytest.mark.on("slurm")
def test_a_node_without_python_and_a_templates_missing_queue_are_named(far, monkeypatch):
    monkeypatch.setattr("providers.shell._PYTHONS", "")
    python = far.folder / "python"
    python.symlink_to(os.path.realpath(sys.executable))
    setup = [*far.place.setup, f'[ -z "$SLURM_JOB_ID" ] || rm {python}']
    far.add(python=str(python), setup=setup, templates={"long": {"queue": "nowhere"}})
    far.check()
    assert "no Python 3.9" in far.failed["Job"] and "`python`" in far.failed["Job"]
    assert "the template long" in far.failed["Queue"]


@pytest.mark.on("ssh")
def test_a_wrong_python_and_what_set_up_lines_now_read_count(far):
    (far.folder / "env").write_text("true\n")
    far.add(python="/opt/none/python", setup=[f". {far.folder}/env"], confine=False)
    found = far.check()
    assert "/opt/none/python" in far.failed["Python"] and found["Job"].ok
    assert "Only superusers" in found["Who may use it"].words
    (far.folder / "env").write_text("echo expired; false\n")
    far.check()
    assert "expired" in far.failed["Set-up lines"]


@pytest.mark.on("local", "ssh")
def test_a_work_folder_that_cannot_be_made_ends_the_check(far):
    far.workdir.write_text("")
    far.add()
    assert "Job" not in far.check() and "`workdir`" in far.failed["Work folder"]


@pytest.mark.on("ssh")
def test_a_check_never_logs_in_for_a_person(far):
    logins = far.place.sshd.logins()
    far.add(entry={"ssh": far.place.sshd.settings | {"second_factor": True}})
    far.check()
    assert "`jobferry connect far`" in far.failed["Connection"]
    assert far.place.sshd.logins() == logins


def test_the_workers_check_when_asked_and_leave_running_tasks_alone(cycle, bench, api):
    task = api.post("/api/v1/tasks/", {"package": "sh", "params": {"code": "sleep 600"}}).json()
    cycle.finish(task, "running")
    resource = Resource.objects.get(name="bench")
    request_check(resource)
    assert resource.checked["state"] == "waiting"
    cycle.run("check")
    resource.refresh_from_db()
    done = resource.checked
    assert done["state"] == "done"
    assert {"what": "sh", "ok": True, "words": "/bin/sh is there and executable."} in done[
        "findings"
    ]
    cycle.run("check", "drive")
    resource.refresh_from_db()
    assert resource.checked == done and cycle.finish(task, "running").state == "running"


def test_the_command_prints_findings_and_fails_if_one_did(far):
    far.add(tool("gone", "/opt/none/tool"))
    out = io.StringIO()
    with pytest.raises(CommandError, match="To mend on far: gone"):
        call_command("checkresource", "FAR", stdout=out)
    assert "ok      Job: " in out.getvalue() and "FAILED  gone: " in out.getvalue()
    assert far.resource.checked["state"] == "done"


@pytest.mark.parametrize("command", ["checkresource", "connect"])
def test_the_commands_refuse_an_unknown_resource_and_another_hosts(bench, command, monkeypatch):
    with pytest.raises(CommandError, match="Did you mean 'bench'"):
        call_command(command, "bensh")
    monkeypatch.setattr("scheduler.models.resources.on_postgresql", lambda: True)
    Resource.objects.update(host=f"not-{server.HOST_NAME}")
    with pytest.raises(CommandError, match="drives bench. Run this there"):
        call_command(command, "bench")


def test_a_resource_without_ssh_needs_no_login(bench):
    with pytest.raises(CommandError, match="needs no login"):
        call_command("connect", "bench")


@pytest.mark.on("ssh")
def test_connect_needs_a_terminal_wakes_the_passes_and_hangs_up(far, monkeypatch):
    resource = far.add()
    resource.connection.close()
    monkeypatch.setattr("scheduler.management.commands.connect.has_terminal", lambda: False)
    with pytest.raises(CommandError, match="no terminal"):
        call_command("connect", "far")
    resource.connection.open(now=True)
    Pass.objects.update(due_at=1e11)
    call_command("connect", "far", stdout=io.StringIO())
    assert not Pass.objects.filter(resource=resource, due_at__gt=0).exists()
    call_command("connect", "far", close=True, stdout=io.StringIO())
    assert not resource.connection.is_open()


@pytest.mark.on("ssh")
def test_a_person_connects_on_a_terminal_and_then_checks_with_no_server(place, tmp_path):
    with live_site(tmp_path) as site:
        ssh = {"ssh": place.sshd.settings | {"second_factor": True}}
        site.apply({"resources": [place.resource(tmp_path / "work") | ssh]})
        keyboard, terminal = os.openpty()
        try:
            done = site.command("connect", "far", preexec_fn=lambda: os.login_tty(terminal))
            assert done.returncode == 0
        finally:
            os.close(keyboard)
            os.close(terminal)
        done = site.command("check", "far")
        assert done.returncode == 0 and "ok      Job: " in done.stdout, done.stdout


@pytest.mark.on("local", "slurm")
def test_a_bad_scratch_folder_is_one_fault_and_no_installations(far):
    far.add(tool("one"), tool("other"), scratch="$NOT_SET")
    far.check()
    assert list(far.failed) == ["Job"] and "correct its setting `scratch`" in far.failed["Job"]
