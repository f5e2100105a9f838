"""The files in recorded/slurm are from Slurm 22.05. Output written out here follows its source."""

import json
import os
import re
import subprocess
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from providers.batch.dialect import Answer, Request
from providers.interface import ProviderError
from providers.kinds.slurm import Slurm
from providers.kinds.slurm.hostlist import expand
from providers.kinds.slurm.settings import SlurmSettings

RECORDED = Path(__file__).parent / "recorded" / "slurm"
SBATCH = json.loads((RECORDED / "sbatch.json").read_text())
FAILED = "sbatch: error: Batch job submission failed: "
slurm = Slurm(SlurmSettings(), "root")


def recorded(name):
    return (RECORDED / f"{name}.txt").read_text()


class Site:
    """Gives each answer to the command that has its keyword, with MARK as that command's mark."""

    def __init__(self, **answers):
        shown = {"partition": recorded("partitions"), "topology": recorded("topology")}
        self.answers, self.asked = shown | {"node": recorded("nodes")} | answers, []

    def __call__(self, argv):
        self.asked.append(argv)
        [answer] = [self.answers[word] for word in argv if word in self.answers]
        if isinstance(answer, Answer):
            return answer
        mark = re.search("[0-9a-f]{12}", " ".join(argv))
        return Answer(0, answer.replace("MARK", mark[0]) if mark else answer)


def options(cores=(1,), **more):
    script = slurm.script(Request("jf1", cores, **more), "/w/start", "/w/log")
    assert script.endswith("\nexec /bin/bash /w/start\n")
    return re.findall("^#SBATCH (.*)", script, re.MULTILINE)


def line(state="PENDING", reason="None", queue="low", nodes=1, qos="normal", name="x", id="1"):
    return f"MARK>{id}|{state}|root|{queue}|1|{nodes}||1:00|N/A|N/A|N/A|{qos}|{reason}MARK|{name}\n"


def node(fields):
    text = f"NodeName=a {fields} CPUAlloc=0 CPUTot=8 State=IDLE\n"
    [found] = slurm.inspect(Site(node=text, topology=Answer(1))).nodes
    return found


def test_a_job_is_named_logged_and_never_rerun_or_mailed():
    assert options()[:5] == [
        "--job-name=jf1",
        "--output=/w/log",
        "--open-mode=append",
        "--no-requeue",
        "--mail-type=NONE",
    ]


@pytest.mark.parametrize(
    ("cores", "ranks", "shape"),
    [
        ([4], False, "--nodes=1 --ntasks=1 --ntasks-per-node=1 --cpus-per-task=4"),
        ([4], True, "--nodes=1 --ntasks=4 --ntasks-per-node=4 --cpus-per-task=1"),
        ([2, 2], True, "--nodes=2 --ntasks=4 --ntasks-per-node=2 --cpus-per-task=1"),
        ([4, 1], True, "--nodes=2 --ntasks=5 --cpus-per-task=1"),
    ],
)
def test_cores_are_asked_for_in_the_shape_that_uses_them(cores, ranks, shape):
    assert " ".join(options(cores, ranks=ranks, priority=2)[5:]) == shape


def test_the_whole_request_is_carried_and_the_admin_has_the_last_word():
    asked = options(
        memory_mb=500,
        gpus=2,
        wall_time=2 * 86400,
        queue="high",
        account="lab",
        exclusive=True,
        use=["n1", "n2"],
        avoid=["n3", "n4"],
        directives=["--qos=long"],
    )
    assert " ".join(asked[9:]) == (
        "--mem=500M --gres=gpu:2 --time=2880 --partition=high --account=lab --nice=20 "
        "--exclusive --exclude=n3,n4 --qos=long"
    )


def test_no_priority_needs_an_admins_rights():
    nice = [options(priority=priority)[9:] for priority in (-1, 0, 1, 2)]
    assert nice == [["--nice=30"], ["--nice=20"], ["--nice=10"], []]


@seed(1)
@given(st.floats(0.001, 365 * 86400))
def test_wall_time_is_rounded_up_to_a_minute(seconds):
    minutes = int(options(wall_time=seconds, priority=2)[-1].removeprefix("--time="))
    assert (minutes - 1) * 60 < seconds <= minutes * 60


@pytest.mark.parametrize("directive", ["--requeue", "-J mine", "-C a --array=1-2", "--clusters=b"])
def test_a_directive_that_would_lose_or_repeat_jobs_is_refused(directive):
    with pytest.raises(ValidationError, match="could not be followed"):
        SlurmSettings(templates={"long": {"directives": [directive]}})


def test_directives_that_only_look_like_those_are_allowed():
    SlurmSettings(directives=["--wait-all-nodes=1", "--comment='a -J b'", "--cluster-constraint=x"])


def test_a_profile_cannot_overrule_a_command_and_its_cluster_is_named(tmp_path):
    sbatch = tmp_path / "sbatch"
    sbatch.write_text('#!/bin/sh\necho "$@" ${SBATCH_WAIT-no} ${SQUEUE_NAMES-no} $SLURM_CONF\n')
    sbatch.chmod(0o755)
    profile = {"SBATCH_WAIT": "1", "SQUEUE_NAMES": "a", "SLURM_CONF": "kept"}
    argv = Slurm(SlurmSettings(cluster="b"), "root").submit_command("job.sh")
    said = subprocess.check_output(argv, env=profile | {"PATH": f"{tmp_path}:{os.defpath}"})
    assert said == b"--clusters=b --parsable job.sh no no kept\n"


def test_a_malformed_id_does_not_spare_the_others():
    assert slurm.cancel_command(["7", "--me", "8_[1-9%2]"])[-3:] == ["--quiet", "7", "8_[1-9]"]


@pytest.mark.parametrize(
    ("case", "verdict", "detail"),
    [
        ("accepted", "accepted", "1"),
        ("warning", "accepted", "8"),
        ("federated", "accepted", "35"),
        ("qos_submit_limit", "later", ""),
        ("association_submit_limit", "later", ""),
        ("drained_partition", "later", ""),
        ("controller_down", "later", ""),
        ("timed_out", "unclear", ""),
        ("no_partition", "refused", "queue"),
        ("no_account", "refused", "account"),
        ("no_qos", "refused", ""),
        ("no_node", "refused", ""),
        ("too_wide", "refused", ""),
        ("too_much_memory", "refused", ""),
        ("bad_option", "refused", ""),
        ("qos_time_limit", "refused", ""),
        ("qos_size_limit", "refused", ""),
    ],
)
def test_what_sbatch_really_answers_is_understood(case, verdict, detail):
    read = slurm.read_submission(Answer(**SBATCH[case]))
    assert (read.verdict, read.id or read.about) == (verdict, detail)


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (Answer(0, "Welcome!\nSubmitted batch job 12\n"), "accepted"),
        (Answer(None, "12\n"), "accepted"),
        (Answer(None, "12"), "unclear"),
        (Answer(0), "unclear"),
        (Answer(0, "12\n13\n"), "unclear"),
        (Answer(None, err="sbatch: error: Slurm job queue full, sleeping and retrying"), "unclear"),
        (Answer(137, err="sbatch: invalid something"), "unclear"),
        (Answer(1, err=FAILED + "Unable to contact slurm controller (receive failure)"), "unclear"),
        (Answer(1, err="error: invalid line in slurm.conf\n" + FAILED + "Novelty"), "unclear"),
        (Answer(1, err=FAILED + "Unspecified error"), "unclear"),
        (Answer(1, err="sbatch: error: Give a time\n" + FAILED + "Unspecified error"), "refused"),
        (Answer(1, err=FAILED + "MaxJobCount limit reached"), "later"),
        (Answer(1, err=FAILED + "Resource temporarily unavailable"), "later"),
        (Answer(1, err=FAILED + "Job violates accounting/QOS policy (job submit limit)"), "later"),
    ],
)
def test_a_job_is_called_not_taken_only_when_that_is_certain(answer, verdict):
    assert slurm.read_submission(answer).verdict == verdict


@pytest.mark.parametrize(
    ("listing", "name", "state", "fate"),
    [
        ("ends", "urgent", "ended", "succeeded"),
        ("ends", "failed", "ended", "failed"),
        ("ends", "timeout", "ended", "wall_time"),
        ("ends", "preempted", "ended", "preempted"),
        ("ends", "cancelled", "ended", "cancelled"),
        ("ends", "killed", "ended", "node_failure"),
        ("ends", "wide", "ended", "refused"),
        ("ends", "qoslong", "waiting", "refused"),
        ("ends", "qoswide", "waiting", "refused"),
        ("ends", "a|b\nc", "waiting", None),
        ("live", "completing", "running", None),
        ("live", "nolog", "ended", "failed"),
        ("live", "long", "waiting", "refused"),
        ("live", "nodes", "waiting", "refused"),
        ("live", "fat", "waiting", "refused"),
        ("live", "inline", "waiting", None),
        ("live", "drained", "waiting", None),
        ("live", "held", "waiting", None),
        ("live", "parked", "waiting", "held"),
        ("live", "special", "waiting", "held"),
    ],
)
def test_what_squeue_really_lists_is_understood(listing, name, state, fate):
    jobs = slurm.jobs(Site(squeue=recorded(f"squeue-{listing}")))
    assert [(job.state, job.fate) for job in jobs if job.name == name] == [(state, fate)]


def test_a_running_job_has_its_facts_and_no_forecast_end():
    [job] = [job for job in slurm.jobs(Site(squeue=recorded("squeue-live"))) if job.id == "22"]
    assert (job.owner, job.queue, job.cores, job.nodes) == ("root", "low", 1, ("n3",))
    assert (job.wall_time, job.reason, job.ended_at) == (120, "", None)
    assert job.started_at == datetime(2027, 1, 4, 11, 11, 39, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "state", "fate"),
    [
        (line("OUT_OF_MEMORY"), "ended", "out_of_memory"),
        (line("BOOT_FAIL"), "ended", "node_failure"),
        (line("HIBERNATING"), "unknown", None),
        (line("REQUEUE_HOLD"), "waiting", "held"),
        (line(reason="launch failed requeued held"), "waiting", "held"),
        (line(reason="JobHeldAdmin"), "waiting", None),
        (line(reason="BadConstraints"), "waiting", "refused"),
        (line(reason="AssocMaxCpuPerJobLimit"), "waiting", "refused"),
        (line(reason="QOSMaxNodePerUserLimit"), "waiting", None),
        (line(reason="InvalidAccount"), "waiting", "refused"),
        (line(reason="InvalidAccount", qos="(null)"), "waiting", None),
        (line(reason="PartitionNodeLimit", nodes=3), "waiting", None),
        (line(reason="PartitionTimeLimit", queue="low,high"), "waiting", None),
        (line("REVOKED") + line("RUNNING") + line("REVOKED"), "running", None),
    ],
)
def test_a_job_is_given_up_only_for_a_reason_that_cannot_pass(text, state, fate):
    assert [(job.state, job.fate) for job in slurm.jobs(Site(squeue=text))] == [(state, fate)]


def test_a_doubtful_reason_refuses_nothing_while_partitions_cannot_be_read():
    [job] = slurm.jobs(Site(squeue=line(reason="PartitionConfig"), partition=Answer(1)))
    assert job.fate is None


@pytest.mark.parametrize("everyone", [False, True])
def test_one_command_lists_all_states_and_hidden_partitions(everyone):
    site = Site(squeue=line())
    slurm.jobs(site, everyone)
    [argv] = site.asked
    assert {"--all", "--states=all"} <= set(argv)
    assert ("--user=root" in argv) != everyone


def test_a_name_cannot_pass_for_another_job():
    name = "a\n" + line("COMPLETED", id="2").replace("MARK", "0" * 12)
    assert [job.name for job in slurm.jobs(Site(squeue=line(name=name)))] == [name]


def test_an_unreadable_line_spoils_no_other_and_its_job_is_alive():
    jobs = slurm.jobs(Site(squeue="MARK>?\nMARK>5|RUN\n" + line()))
    assert [(job.id, job.state) for job in jobs] == [("5", "unknown"), ("1", "waiting")]


@pytest.mark.parametrize(
    "answer",
    [
        Answer(1, err="slurm_load_jobs error: Socket timed out on send/recv operation"),
        Answer(0, err="squeue: error: Invalid user: root\n"),
        Answer(0, "JOBID PARTITION\n1 low\n"),
        Answer(None),
    ],
)
def test_a_listing_that_cannot_be_trusted_is_not_an_empty_one(answer):
    with pytest.raises(ProviderError, match="squeue"):
        slurm.jobs(Site(squeue=answer))


@pytest.mark.parametrize("text", ["", "CLUSTER: b\n"])
def test_an_empty_queue_has_no_jobs(text):
    assert slurm.jobs(Site(squeue=text)) == []


def test_history_names_its_window_and_tells_a_preemption_from_a_cancel():
    site = Site(sacct=recorded("sacct"))
    fates = [job.fate for job in slurm.past_jobs(site, ["1", "2", "3", "4", "17"], days=3)]
    assert fates == ["wall_time", "node_failure", "preempted", "cancelled", "wall_time"]
    since = datetime.fromisoformat(re.search(r"--starttime=(\S+)", " ".join(site.asked[0]))[1])
    assert datetime.now(UTC) - since.replace(tzinfo=UTC) > timedelta(days=3)


@pytest.mark.parametrize(
    "answer", [Answer(1, err="Slurm accounting storage is disabled\n"), Answer(127)]
)
def test_a_site_without_accounting_has_no_history(answer):
    assert slurm.past_jobs(Site(sacct=answer), ["1"], 1) == []


def test_accounting_that_is_down_is_not_an_empty_history():
    with pytest.raises(ProviderError, match="refused"):
        slurm.past_jobs(Site(sacct=Answer(1, err="Connection refused")), ["1"], 1)


def test_nodes_racks_and_partitions_are_found():
    found = slurm.inspect(Site())
    assert (found.queues, found.default_queue) == ({"low": None, "high": 3600}, "low")
    assert [(n.name, n.sockets, n.gpus, n.software, n.rack, n.state) for n in found.nodes] == [
        ("n1", 2, 0, ("linux", "avx2"), "rack1", "up"),
        ("n2", 1, 0, ("linux", "avx2", "bigdisk"), "rack1", "up"),
        ("n3", 1, 1, ("linux",), "rack2", "down"),
    ]
    assert {(n.cores, n.memory_mb, n.queues) for n in found.nodes} == {(4, 4000, ("low", "high"))}
    assert "Not responding" in found.nodes[2].raw_state


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ("up", "MIXED IDLE~ IDLE+POWER IDLE+CLOUD+POWERED_DOWN MIXED+NOT_RESPONDING+POWERING_UP"),
        ("down", "IDLE* IDLE+DRAIN DOWN+POWERED_DOWN IDLE+MAINTENANCE MIXED+NOT_RESPONDING IDLE$"),
        ("unknown", "UNKNOWN NOVEL"),
    ],
)
def test_a_nodes_flags_count(state, words):
    assert {node(f"State={word}").state for word in words.split()} == {state}


@pytest.mark.parametrize(
    ("fields", "fact", "value"),
    [
        ("RealMemory=1", "memory_mb", 0),
        ("RealMemory=4000 MemSpecLimit=500", "memory_mb", 3500),
        ("CPUEfctv=6", "cores", 6),
        ("CPUAlloc=3 Reason=was CPUAlloc=7", "used_cores", 3),
        ("CPUTot=N/A", "state", "unknown"),
        ("Gres=gpu:a100:2(S:0,1),gpu:1080:1,gpu,gpumem:9,mps:100", "gpus", 4),
        ("AvailableFeatures=racket,rack-b2", "rack", "rack-b2"),
    ],
)
def test_a_nodes_fields_are_read(fields, fact, value):
    assert getattr(node(fields), fact) == value


def test_host_lists_are_expanded_within_bounds():
    assert expand("n[09-10,7]x[1-2],gpu") == [
        "n09x1",
        "n09x2",
        "n10x1",
        "n10x2",
        "n7x1",
        "n7x2",
        "gpu",
    ]
    for text in ("", "(null)", "None assigned", "n[1-", "n[3-1]", "n[1-999999999]"):
        assert expand(text) == []


def test_an_allocation_begins_with_the_node_that_runs_the_script():
    job = {"SLURM_JOB_NODELIST": "n[1-3]", "SLURM_JOB_CPUS_PER_NODE": "4(x2),1"}
    nodes = slurm.allocation(job | {"SLURMD_NODENAME": "n2"}, "")
    assert nodes == [("n2", 4), ("n1", 4), ("n3", 1)]
    assert slurm.allocation(job | {"SLURM_JOB_CPUS_PER_NODE": "4"}, "") == []
    assert slurm.allocation({}, "") == []


def test_tasks_get_what_launchers_need_and_no_token():
    def passed(name):
        return any(fnmatchcase(name, pattern) for pattern in slurm.variables)

    assert all(map(passed, ["SLURM_JOB_ID", "SLURM_TASKS_PER_NODE", "CUDA_VISIBLE_DEVICES"]))
    assert not any(map(passed, ["SLURM_JWT", "SLURM_EXPORT_ENV"]))


@seed(1)
@settings(deadline=None, max_examples=300)
@given(
    st.sampled_from(["squeue-live", "squeue-ends", "sacct", "nodes", "partitions", "topology"]),
    st.integers(0, 1500),
    st.integers(0, 20),
    st.text(max_size=10) | st.text("0123456789|[]-,:=²\n", max_size=10),
)
def test_damaged_output_never_crashes_a_parser(name, at, cut, noise):
    text = recorded(name)[:at] + noise + recorded(name)[at + cut :]
    site = Site(squeue=text, sacct=text, node=text, partition=text, topology=text)
    slurm.read_submission(Answer(1, noise, text))
    slurm.allocation({"SLURM_JOB_NODELIST": noise, "SLURM_JOB_CPUS_PER_NODE": noise}, "")
    slurm.past_jobs(site, ["1"], 1)
    for read in (slurm.jobs, slurm.inspect):
        with suppress(ProviderError):
            read(site)
