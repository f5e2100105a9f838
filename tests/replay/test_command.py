"""`jobferry replay`, on a small log and on a site's own history."""

from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from scheduler.models import Attempt, Node
from tests.conftest import sh

# Arrival, run time, cores, requested time. The fourth asks for far more than it takes.
JOBS = [(0, 100, 3, 100), (1, 50, 4, 50), (2, 60, 1, 90), (70, 5, 1, 500), (3, 5, 9, 5)]


def replay(*arguments):
    out = StringIO()
    call_command("replay", *map(str, arguments), stdout=out)
    return out.getvalue()


@pytest.fixture
def log(tmp_path):
    lines = [
        f"{number} {at} -1 {seconds} {cores} -1 -1 {cores} {asked} -1 1 {number} 1 -1 -1 -1 -1 -1"
        for number, (at, seconds, cores, asked) in enumerate(JOBS, 1)
    ]
    (path := tmp_path / "log.swf").write_text("\n".join(["; MaxProcs: 4", *lines]))
    return path


@pytest.mark.parametrize(
    ("policy", "starts"),
    [("fcfs", [0, 100, 150, 150]), ("easy", [0, 100, 2, 150]), ("EASY++", [0, 100, 2, 150])],
)
def test_the_known_policies_give_their_textbook_starts(log, tmp_path, policy, starts):
    said = replay(log, "--policy", policy, "--out", tmp_path / "starts.csv")
    rows = [f"{job},{start}" for job, start in enumerate(starts, 1)]
    assert (tmp_path / "starts.csv").read_text().split() == ["job,start", *rows]
    assert "Dropped for more processors than the machine has: 1." in said


def test_policies_are_compared_by_slowdown_waits_and_use(log):
    *_, fcfs, default = replay(log, "--policy", "fcfs", "--policy", "default").splitlines()
    slowdown = (1 + 149 / 50 + 208 / 60 + 85 / 10) / 4
    assert fcfs.split() == f"fcfs {slowdown:.2f} 90 s 82 s 2.5 min {565 / 840:.1%}".split()
    assert float(default.split()[1]) < slowdown


def test_a_bad_line_is_named(log):
    log.write_text(log.read_text() + "\n7 soon")
    with pytest.raises(CommandError, match="line 7"):
        replay(log)


def test_a_change_is_tried_on_the_sites_history_and_not_saved(bench, api, cycle, tmp_path):
    with pytest.raises(CommandError, match="Nothing has run here"):
        replay()
    for task in api.post("/api/v1/tasks/", [sh()] * 4).json():
        cycle.finish(task)
    Attempt.objects.update(record={"seconds": 100})
    (change := tmp_path / "change.yaml").write_text(
        "nodes: [{resource: bench, name: n1, cores: 1}]"
    )
    assert replay().splitlines()[-1].split()[1] == "1.00"
    assert replay("--catalog", change).splitlines()[-1].split()[1] == "2.50"
    Attempt.objects.filter(pk=Attempt.objects.first().pk).update(cores=2)
    assert "\n1 of them could not run" in replay("--catalog", change, "--policy", "fcfs")
    assert Node.objects.get(name="n1").cores == 4
