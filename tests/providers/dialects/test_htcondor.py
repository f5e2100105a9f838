"""Recorded on HTCondor 23.9."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from providers.batch.dialect import Answer, Request
from providers.interface import ProviderError
from providers.kinds.htcondor import HTCondor

RECORDED = Path(__file__).parent / "recorded" / "htcondor"
IDS = [f"{number}.0" for number in range(1, 14)]


def recorded(name):
    return (RECORDED / name).read_text()


def pool(argv):
    first = argv[0] == "condor_status" and "-constraint" in argv
    return Answer(0, recorded(f"{argv[0]}{'-first' if first else ''}.json"))


def listing(*ads):
    out = "[\n" + "\n,\n".join(json.dumps(ad, indent=2) for ad in ads) + "\n]\n"
    return lambda argv: Answer(0, out)


def dialect(**own):
    return HTCondor(HTCondor.settings_type(**own), "ada")


def commands(condor=None, cores=(2,), **asked):
    script = (condor or dialect()).script(Request("j1", cores, **asked), "/w/start", "/w/log")
    *lines, last = script.splitlines()
    assert last == "queue"
    return dict(line.split(" = ", 1) for line in lines)


def test_a_job_runs_once_on_the_shared_file_system():
    own = commands()
    assert (own["executable"], own["arguments"]) == ("/bin/bash", "/w/start")
    assert (own["should_transfer_files"], own["batch_name"]) == ("NO", "j1")
    assert own["requirements"] == "(MY.NumJobStarts =?= 0)"


@pytest.mark.parametrize(
    ("asked", "key", "part"),
    [
        ({}, "request_cpus", "2"),
        ({"memory_mb": 300}, "request_memory", "300"),
        ({"gpus": 1}, "request_gpus", "1"),
        ({"wall_time": 29.1}, "+JobferryWallTime", "30"),
        ({"wall_time": 30}, "periodic_remove", "> JobferryWallTime"),
        ({"queue": "short"}, "+JobFlavour", '"short"'),
        ({"account": "lab"}, "accounting_group", "lab"),
        ({"priority": -1}, "priority", "-1"),
        ({"exclusive": True}, "request_cpus", "TARGET.TotalCpus"),
        ({"use": ["a", "b"], "avoid": ["c"]}, "requirements", 'TARGET.Machine, "a,b"'),
        ({"directives": ["request_disk = 1G"]}, "request_disk", "1G"),
    ],
)
def test_the_request_is_carried(asked, key, part):
    assert part in commands(**asked)[key]


def test_a_job_that_asks_for_no_memory_gets_a_share_unless_that_is_left_to_the_pool():
    assert commands()["request_memory"] == "2048"
    assert "request_memory" not in commands(dialect(memory_per_core_mb=0))


def test_an_admins_conditions_are_joined_to_ours():
    own = commands(wall_time=9, directives=["Requirements = A || B", "periodic_remove=C"])
    assert own["requirements"] == "(MY.NumJobStarts =?= 0) && (A || B)"
    assert own["periodic_remove"].endswith("JobferryWallTime) || (C)")


def test_the_id_is_read():
    read = dialect().read_submission(Answer(0, "12.0 - 12.0\n", "WARNING: unused line"))
    assert (read.verdict, read.id) == ("accepted", "12.0")


@pytest.mark.parametrize(
    ("code", "said", "verdict"),
    [
        (1, "Number of submitted jobs would exceed MAX_JOBS_PER_OWNER", "later"),
        (1, "Can't find address of local schedd", "later"),
        (1, "on Line 12 of submit file:", "refused"),
        (1, "Failed to commit job submission into the queue.\nERROR: At most 8 cores", "refused"),
        (1, "Failed to commit job submission into the queue.", "unclear"),
        (1, "Failed to commit job submission into the queue.\nERROR: timed out", "unclear"),
        (None, "", "unclear"),
    ],
)
def test_a_job_counts_as_not_taken_only_when_that_is_certain(code, said, verdict):
    assert dialect().read_submission(Answer(code, "", f"\nERROR: {said}\n")).verdict == verdict


def test_listed_jobs_have_their_states_and_fates():
    assert {job.name: (job.state, job.fate) for job in dialect().jobs(pool)} == {
        "running": ("running", None),
        "unmatched": ("waiting", None),
        "avoid": ("waiting", None),
        "evicted": ("waiting", "preempted"),
        "onhold": ("waiting", "held"),
        "nolog": ("waiting", "held"),
        "hog": ("waiting", "out_of_memory"),
        "removed": ("running", "cancelled"),  # its processes are still there
    }


def test_jobs_tell_where_they_run_and_why_they_wait():
    jobs = {job.name: job for job in dialect().jobs(pool)}
    job = jobs["running"]
    assert (job.id, job.cores, job.nodes, job.wall_time) == ("13.0", 2, ("node1",), 600)
    assert "Failed to open '/missing/log'" in jobs["nolog"].reason
    assert jobs["unmatched"].reason == "no match found"


@pytest.mark.parametrize(
    ("code", "subcode", "reason", "fate"),
    [
        (34, 102, "over its limit", "out_of_memory"),
        (34, 104, "over its limit", "held"),
        (47, 0, "too long", "wall_time"),
        (26, 0, "Wall time is used up", "wall_time"),
        (7, 2, "Failed to open '/memory/log'", "held"),
        (1, 0, "via condor_hold (by user memory)", "held"),
    ],
)
def test_a_hold_has_the_fate_that_fits(code, subcode, reason, fate):
    hold = {"HoldReasonCode": code, "HoldReasonSubCode": subcode, "HoldReason": reason}
    (job,) = dialect().jobs(listing({"ClusterId": 1, "JobStatus": 5, **hold}))
    assert (job.state, job.fate, job.reason) == ("waiting", fate, reason)


def test_an_unknown_status_is_alive():
    (job,) = dialect().jobs(listing({"ClusterId": 1, "JobStatus": 9}))
    assert (job.state, job.raw_state) == ("unknown", "JobStatus 9")


def test_a_value_that_is_not_json_spoils_no_job():
    out = recorded("condor_q.json").replace('"onhold"', '"a"b\\q')
    assert len(dialect().jobs(lambda argv: Answer(0, out))) == len(dialect().jobs(pool))


@pytest.mark.parametrize("out", ["", "[\n]\n"])
def test_no_output_is_no_jobs(out):
    assert dialect().jobs(lambda argv: Answer(0, out)) == []


@pytest.mark.parametrize(
    "answer",
    [
        Answer(None),
        Answer(0, "", "-- Failed to fetch ads from: node1"),
        Answer(0, recorded("condor_q.json")[:-3]),
    ],
)
def test_a_listing_that_failed_or_is_cut_short_is_an_error(answer):
    with pytest.raises(ProviderError):
        dialect().jobs(lambda argv: answer)


@pytest.mark.parametrize(
    ("name", "fate"),
    [
        ("good", "succeeded"),
        ("bad", "failed"),
        ("wall", "wall_time"),
        ("running", "cancelled"),
        ("evicted", "preempted"),
        ("hog", "out_of_memory"),
        ("onhold", "held"),
    ],
)
def test_a_past_job_keeps_the_fate_that_it_had_before_it_was_removed(name, fate):
    (job,) = (job for job in dialect().past_jobs(pool, IDS, 1) if job.name == name)
    assert (job.state, job.fate) == ("ended", fate) and job.ended_at >= job.submitted_at


def test_the_history_is_read_within_bounds():
    asked = []
    dialect().past_jobs(lambda argv: asked.append(argv) or Answer(0), ["1.0", '") || true'], 2)
    (line,) = (" ".join(argv) for argv in asked)
    assert "-limit 1 -scanlimit" in line and "time() - 172800" in line and "true" not in line


def test_a_pool_without_history_has_no_past_jobs():
    answer = Answer(1, "[\n", "The variable HISTORY is not defined in your config file.")
    assert dialect().past_jobs(lambda argv: answer, IDS, 1) == []


def test_a_partitionable_slot_and_its_children_are_one_node():
    (node,) = dialect().inspect(pool).nodes
    assert (node.name, node.state, node.cores, node.used_cores) == ("node1", "up", 4, 3)
    assert node.memory_mb == 24101
    assert {"linux", "debian13", "avx2"} <= set(node.software) and "mpi" not in node.software


@pytest.mark.parametrize(
    ("states", "state", "used"),
    [
        (("Claimed", "Unclaimed"), "up", 1),
        (("Owner", "Unclaimed"), "up", 1),
        (("Drained", "Drained"), "down", 0),
        (("Novel", "Novel"), "unknown", 0),
    ],
)
def test_static_slots_are_one_node(states, state, used):
    slots = ({"Machine": "a", "Cpus": 1, "GPUs": 1, "Rack": 7, "State": each} for each in states)
    (node,) = dialect().inspect(listing(*slots)).nodes
    assert (node.cores, node.gpus, node.rack) == (2, 2, "7")
    assert (node.state, node.used_cores) == (state, used)


def test_the_allocation_is_the_slot():
    assert dialect().allocation({}, recorded("machine.ad")) == [("node1", 4)]
    assert dialect().allocation({}, "") == []


@seed(1)
@settings(deadline=None, database=None)
@given(st.floats(0, 1), st.integers(0, 200), st.text(max_size=20))
def test_damaged_output_is_read_or_is_a_provider_error(where, length, noise):
    def run(argv):
        out = pool(argv).out
        at = int(where * len(out))
        return Answer(0, out[:at] + noise + out[at + length :])

    for call in (dialect().jobs, dialect().inspect, lambda run: dialect().past_jobs(run, IDS, 1)):
        with suppress(ProviderError):
            call(run)
    dialect().read_submission(Answer(length % 2, noise, noise))
    dialect().allocation({}, noise)
