"""The answers here are written in the formats of OpenPBS and Torque. None is from a real server."""

import contextlib
import getpass
import os
import re
import subprocess
from datetime import UTC, datetime

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from providers.batch.clock import as_clock, clock_seconds
from providers.batch.dialect import Answer, Request
from providers.interface import ProviderError
from providers.kinds.pbs import Pbs, PbsSettings
from tests.live import until
from tests.testbeds.pbs import install

PRO, TORQUE = Pbs(PbsSettings(), "lab", "pro"), Pbs(PbsSettings(), "lab", "torque")
both = pytest.mark.parametrize("pbs", [PRO, TORQUE], ids=["pro", "torque"])


def options(pbs, cores=(1,), name="jf1", **fields):
    script = pbs.script(Request(name, cores, **fields), "/w/start", "/w/log")
    return re.findall(r"^#PBS (.*)", script, re.MULTILINE)


def record(heading, attributes, indent=4):
    lines = [f"{' ' * indent}{name} = {value}\n" for name, value in attributes.items()]
    return f"{heading}\n{''.join(lines)}\n"


def job(id="7.head", **attributes):
    attributes = {name.replace("__", "."): value for name, value in attributes.items()}
    return record(f"Job Id: {id}", {"Job_Name": "jf1", "Job_Owner": "lab@head", **attributes})


def listed(pbs, text, **more):
    return pbs.jobs(lambda argv: Answer(0, text), **more)


def site(pbs, nodes, queues="", server=""):
    answers = {"-B": server, "-Q": queues, "-a": nodes, "-av": nodes}
    fixed = Pbs(PbsSettings(flavour=pbs.flavour), "lab")
    return fixed.inspect(lambda argv: Answer(0, answers[argv[1]]))


def vnode(name, state="free", used=0, more=None, **has):
    resources = {f"resources_available.{key}": value for key, value in has.items()}
    attributes = {"state": state, **resources, "resources_assigned.ncpus": used, **(more or {})}
    return record(name, attributes, indent=5)


# Lengths of time


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *[("45", 45), ("2:05", 125), ("100:00:01", 360001)],
        *[("2-01:00:00", 176400), ("2:01:00:00", 176400)],
        *[("INFINITY", None), ("", None), ("-5", None), ("1:2:3:4:5", None)],
    ],
)
def test_a_clock_is_read_or_is_none(text, seconds):
    assert clock_seconds(text) == seconds


@seed(3)
@given(st.floats(0.001, 365 * 86400))
def test_wall_time_is_rounded_up_by_less_than_a_second(seconds):
    assert seconds <= clock_seconds(as_clock(seconds)) < seconds + 1
    assert f"-l walltime={as_clock(seconds)}" in options(PRO, wall_time=seconds)


# Scripts


@pytest.mark.parametrize(
    ("fields", "pro", "torque"),
    [
        ({"cores": [4]}, ["-l select=1:ncpus=4:mpiprocs=1:ompthreads=4"], ["-l nodes=1:ppn=4"]),
        (
            {"cores": [4, 4, 2], "ranks": True},
            [
                "-l select=2:ncpus=4:mpiprocs=4:ompthreads=1+1:ncpus=2:mpiprocs=2:ompthreads=1",
                "-l place=scatter",
            ],
            ["-l nodes=2:ppn=4+1:ppn=2"],
        ),
        (
            {"cores": [2, 2], "memory_mb": 900, "gpus": 1, "exclusive": True},
            [
                "-l select=2:ncpus=2:mpiprocs=1:ompthreads=2:mem=900mb:ngpus=1",
                "-l place=scatter:exclhost",
            ],
            ["-l nodes=2:ppn=2:gpus=1", "-l mem=1800mb", "-n"],
        ),
        (
            {"use": ["n2"], "avoid": ["n1"]},
            ["-l select=1:ncpus=1:mpiprocs=1:ompthreads=1:host=n2"],
            ["-l nodes=n2:ppn=1"],
        ),
    ],
    ids=["threads", "uneven ranks", "memory, gpus and whole nodes", "a named node"],
)
def test_each_flavour_asks_for_nodes_in_its_own_way(fields, pro, torque):
    for pbs, expected in ((PRO, pro), (TORQUE, torque)):
        asked = options(pbs, **fields)
        assert asked[: asked.index("-N jf1")] == expected


@both
def test_queue_account_priority_and_two_days_are_carried(pbs):
    asked = options(pbs, queue="long", account="chem", priority=-1, wall_time=172800)
    assert {"-q long", "-A chem", "-p -500", "-l walltime=48:00:00"} <= set(asked)


@both
def test_an_admins_directive_cannot_have_a_job_rerun_or_mailed(pbs):
    asked = options(pbs, directives=["-r y", "-m abe"])
    assert asked.index("-r y") < asked.index("-r n") and asked.index("-m abe") < asked.index("-m n")


def test_jobs_spread_over_the_nodes_that_they_may_use():
    asked = {options(TORQUE, [1, 1], f"jf{n}", use=list("abc"), avoid=["d"])[0] for n in range(30)}
    assert asked == {f"-l nodes={x}:ppn=1+{y}:ppn=1" for x, y in ("ab", "bc", "ca")}


def test_the_nodes_to_pin_go_before_the_others_that_it_may_use():
    fields = {"use": list("abc"), "avoid": ["d"], "pins": ["c", "a"]}
    asked = {options(TORQUE, [4, 2], f"jf{n}", **fields)[0] for n in range(9)}
    assert asked == {"-l nodes=c:ppn=4+a:ppn=2"}


def test_no_node_is_named_when_none_is_avoided():
    assert options(TORQUE, use=["a", "b"])[0] == "-l nodes=1:ppn=1"


def test_too_few_nodes_to_use_is_an_error():
    with pytest.raises(ProviderError, match="needs 2 nodes"):
        options(PRO, [1, 1], use=["a"], avoid=["b"])


# Submitting


@both
@pytest.mark.parametrize("id", ["81.head.example.org", "81"])
def test_the_id_is_found_after_a_sites_notice(pbs, id):
    submission = pbs.read_submission(Answer(0, f"12 hours are left\n{id}\n", "a warning"))
    assert (submission.verdict, submission.id) == ("accepted", id)


@both
@pytest.mark.parametrize(
    ("words", "verdict", "about"),
    [
        ("would exceed queue workq's per-user limit", "later", ""),
        ("would exceed project chem's limit on resource ncpus in complex", "later", ""),
        ("submit error (Maximum number of jobs already in queue for user)", "later", ""),
        ("Queue is not enabled", "later", ""),
        ("cannot connect to server head (errno=110) Connection timed out", "later", ""),
        ("Unknown queue", "refused", "queue"),
        ("submit error (Invalid Account)", "refused", "account"),
        ("Job violates queue and/or server resource limits", "refused", ""),
        ("submit error (Job exceeds queue resource limits)", "refused", ""),
        ("Unknown resource: ngpus", "refused", ""),
        ("submit error (Time out)", "unclear", ""),
        ("Batch protocol error", "unclear", ""),
    ],
)
def test_qsubs_complaints_are_told_apart(pbs, words, verdict, about):
    submission = pbs.read_submission(Answer(1, err=f"qsub: {words}\n"))
    assert (submission.verdict, submission.about) == (verdict, about)
    assert words in submission.words


@pytest.mark.parametrize(
    "answer",
    [
        Answer(None, "81.he"),
        Answer(0),
        Answer(1, err="Connection to server timed out. Trying againqsub: Queue is not enabled"),
    ],
)
def test_a_job_that_may_have_been_taken_is_unclear(answer):
    assert TORQUE.read_submission(answer).verdict == "unclear"


def test_a_hooks_refusal_is_known_by_its_exit_code():
    submission = PRO.read_submission(Answer(32, err="qsub: Name a project with -A"))
    assert (submission.verdict, submission.about) == ("refused", "account")


def test_a_usage_text_does_not_hide_the_complaint():
    answer = Answer(2, err="qsub: illegal -W value\nusage: qsub " + "[-x value] " * 60)
    assert PRO.read_submission(answer).words == "qsub: illegal -W value"


# Listings


def test_a_running_pro_job_is_read_whole_across_wrapped_lines():
    text = job(
        "123456789012.head.cluster.example.org",
        job_state="R",
        queue="workq",
        exec_host="n1/0*4+n1/1*2+n\n\t2.example.org/0*2",
        Resource_List__ncpus=8,
        Resource_List__walltime="48:00:00",
        stime="Tue Mar  3 09:05:00 2026",
        mtime="Tue Mar  3 09:06:00 2026",
    )
    [found] = listed(PRO, text)
    assert (found.id, found.name) == ("123456789012.head.cluster.example.org", "jf1")
    assert (found.nodes, found.cores, found.wall_time) == (["n1", "n2"], 8, 172800)
    assert (found.started_at, found.ended_at) == (datetime(2026, 3, 3, 9, 5, tzinfo=UTC), None)


@pytest.mark.parametrize(
    "attributes",
    [
        {"exec_host": "a/0-2,5+b/0"},
        {"exec_host": "a/0+a/1+a/2+a/5+b/0"},
        {"Resource_List__nodes": "2:ppn=2:fast+b"},
    ],
)
def test_torques_cores_are_counted_in_each_of_its_forms(attributes):
    assert listed(TORQUE, job(**attributes))[0].cores == 5


@both
def test_exiting_and_unknown_states_are_not_ended(pbs):
    found = listed(pbs, "".join(job(f"{n}.head", job_state=s) for n, s in enumerate("QESZM")))
    assert [each.state for each in found] == ["waiting", "running", "running", "unknown", "unknown"]
    assert found[3].raw_state == "Z" and not any(each.fate for each in found)


@both
def test_other_peoples_jobs_are_listed_only_on_request(pbs):
    text = job("1.head") + job("2.head", Job_Owner="lab2@head")
    assert [len(listed(pbs, text)), len(listed(pbs, text, everyone=True))] == [1, 2]


@both
def test_one_unreadable_job_spoils_no_other(pbs):
    odd = job("1.head", job_state="R", Variable_List='F=() {\n\n    job_state = C\n}\x00"\\')
    found = listed(pbs, f"{odd}Job Id: 2.head\n\ufffd\n\n{job('3.head', job_state='Q', ctime='?')}")
    assert [each.state for each in found] == ["running", "unknown", "waiting"]


@both
@pytest.mark.parametrize("answer", [Answer(1), Answer(None, job()), Answer(0, "try again later")])
def test_a_failed_listing_is_not_an_empty_one(pbs, answer):
    with pytest.raises(ProviderError):
        pbs.jobs(lambda argv: answer)
    with pytest.raises(ProviderError):
        pbs.past_jobs(lambda argv: answer, ["7.head"], 1)


@pytest.mark.parametrize(
    ("attributes", "fate"),
    [
        ({"job_state": "Q", "comment": "Can Never Run: too few ncpus"}, "refused"),
        ({"job_state": "Q", "comment": "Not Running: too few ncpus"}, None),
        ({"job_state": "H", "Hold_Types": "s"}, "held"),
        ({"job_state": "H", "Hold_Types": "s", "depend": "afterok:1.head"}, None),
        ({"job_state": "H", "Hold_Types": "u"}, None),
    ],
)
def test_a_waiting_job_has_a_fate_only_if_waiting_cannot_help(attributes, fate):
    [found] = listed(PRO, job(**attributes))
    assert (found.state, found.fate) == ("waiting", fate) and found.reason


LATE = {"Resource_List__walltime": "00:01:00", "resources_used__walltime": "00:01:20"}
LARGE = {"Resource_List__mem": "1gb", "resources_used__mem": "1048576kb"}


@pytest.mark.parametrize(
    ("pbs", "status", "attributes", "fate"),
    [
        (PRO, 0, {}, "succeeded"),
        (PRO, 1, LARGE, "failed"),
        (PRO, -29, {}, "wall_time"),
        (PRO, 271, LATE, "wall_time"),
        (PRO, -27, {}, "out_of_memory"),
        (PRO, 137, LARGE, "out_of_memory"),
        (PRO, -11, {}, "preempted"),
        (PRO, 271, {"comment": "Job run and terminated by Scheduler@head"}, "preempted"),
        (PRO, -14, {}, "node_failure"),
        (PRO, None, {"substate": 93}, "node_failure"),
        (PRO, 0, {"substate": 91}, "cancelled"),
        (TORQUE, -11, {}, "wall_time"),
        (TORQUE, 271, LATE, "wall_time"),
        (TORQUE, -10, {}, "out_of_memory"),
        (TORQUE, -4, {}, "node_failure"),
        (TORQUE, 271, {}, "cancelled"),
        (TORQUE, None, {}, "cancelled"),
        (TORQUE, -99, {}, "failed"),
    ],
)
def test_an_ended_job_has_its_fate_by_name(pbs, status, attributes, fate):
    state, key = ("F", "Exit_status") if pbs is PRO else ("C", "exit_status")
    said = {} if status is None else {key: status}
    [found] = listed(pbs, job(job_state=state, **said, **attributes))
    assert (found.state, found.fate) == ("ended", fate) and found.reason


def test_a_lost_server_among_unknown_ids_is_an_error():
    answer = Answer(153, err="qstat: Unknown Job Id 1.head\nqstat: cannot connect to server head")
    with pytest.raises(ProviderError):
        PRO.past_jobs(lambda argv: answer, ["1.head", "2.head"], 1)


def test_no_ids_ask_nothing():
    assert PRO.past_jobs(pytest.fail, [], 1) == []


# Nodes and queues


def test_the_vnodes_of_a_host_add_up():
    nodes = vnode("n1", host="n1", ncpus=0, arch="linux", rack="r4", avx512=True, ssd=False)
    nodes += vnode("n1[0]", used=3, host="n1", ncpus=8, mem="16gb", ngpus=1)
    nodes += vnode("n1[1]", "offline", host="n1", ncpus=8, mem="16777216kb", ngpus="@n1[0]")
    [node] = site(PRO, nodes).nodes
    assert (node.name, node.cores, node.memory_mb, node.gpus) == ("n1", 16, 32768, 1)
    assert (node.software, node.rack) == (["linux", "avx512"], "r4")
    assert (node.state, node.used_cores) == ("up", 11)


def test_a_torque_node_is_read():
    attributes = {"state": "free", "np": 8, "properties": "fast,rack2", "gpus": 2}
    attributes |= {"jobs": "0-2,5/1.head,3/2.head", "total_sockets": 2, "note": "fan\nreplaced"}
    nodes = record("n1.lab", {"status": "opsys=linux,physmem=2097152kb", **attributes}, indent=5)
    queues = record("Queue: any", {}) + record("Queue: big", {"resources_default.neednodes": "big"})
    [node] = site(TORQUE, nodes, queues).nodes
    assert (node.name, node.cores, node.used_cores, node.sockets) == ("n1.lab", 8, 5, 2)
    assert (node.memory_mb, node.gpus, node.rack, node.queues) == (2048, 2, "rack2", ["any"])
    assert node.software == ["linux", "fast", "rack2"]


@pytest.mark.parametrize(
    ("raw", "state", "used"),
    [("job-exclusive", "up", 4), ("state-unknown,down", "down", 1), ("odd", "unknown", 1)],
)
def test_a_nodes_state_keeps_its_own_words(raw, state, used):
    [node] = site(PRO, vnode("n1", raw, 1, {"comment": "why"}, ncpus=4)).nodes
    assert (node.state, node.raw_state, node.used_cores) == (state, f"{raw}: why", used)


def test_queues_have_their_nodes_and_their_longest_wall_time():
    nodes = vnode("n1", ncpus=4) + vnode("n2", more={"queue": "gpu"}, ncpus=4)
    queues = record("Queue: gpu", {"resources_max.walltime": "02:00:00"})
    queues += record("Queue: workq", {}) + record("Queue: in", {"queue_type": "Route"})
    server = record("Server: head", {"default_queue": "in", "resources_max.walltime": "10:00:00"})
    found = site(PRO, nodes, queues, server)
    assert found.queues == {"gpu": 7200, "workq": 36000, "in": 36000}
    assert [node.queues for node in found.nodes] == [["workq", "in"], ["gpu", "in"]]
    assert found.default_queue == "in"


def test_another_systems_qstat_is_reported_with_the_cure():
    with pytest.raises(ProviderError, match="set flavour"):
        PRO.inspect(lambda argv: Answer(1, err="SGE 8.1.9"))


def test_an_admins_flavour_outranks_the_one_found():
    assert options(Pbs(PbsSettings(flavour="torque"), "lab", "pro"))[0] == "-l nodes=1:ppn=1"


KEYS = st.sampled_from(
    [
        "job_state",
        "state",
        "exec_host",
        "Exit_status",
        "exit_status",
        "ctime",
        "np",
        "jobs",
        "status",
        "Resource_List.nodes",
        "Resource_List.walltime",
        "resources_available.host",
        "resources_available.mem",
        "comment",
    ]
)
VALUES = st.sampled_from("FCQH") | st.text("0123456789-:/+,*=²kbw[]. \n\t") | st.text()


@both
@seed(3)
@given(name=VALUES, attributes=st.dictionaries(KEYS, VALUES), code=st.sampled_from([None, 0, 1]))
def test_no_answer_crashes_a_parser_or_gives_a_bad_node_name(pbs, name, attributes, code):
    pbs.read_submission(Answer(code, name, name))
    names = [node for node, _ in pbs.allocation({"NCPUS": name}, name)]
    names += listed(pbs, job(**attributes), everyone=True)[0].nodes
    with contextlib.suppress(ProviderError):
        names += [node.name for node in site(pbs, record(name, attributes, indent=5)).nodes]
    assert all(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.+-]*", each) for each in names)


# Through the stand-in


class Cluster:
    def __init__(self, folder, flavour):
        install(folder, flavour)
        self.folder, self.ids = folder, []
        self.found = Pbs(PbsSettings(), "").inspect(self.run)
        self.pbs = Pbs(PbsSettings(), getpass.getuser(), self.found.flavour)

    def run(self, argv):
        env = {**os.environ, "PATH": str(self.folder / "bin"), "TZ": "UTC"}
        done = subprocess.run(argv, cwd=self.folder, env=env, capture_output=True, text=True)
        return Answer(done.returncode, done.stdout, done.stderr)

    def submit(self, code, cores=(1,), **fields):
        start = self.folder / f"start{len(self.ids)}"
        start.write_text(code)
        script = self.pbs.script(Request("jf1", cores, **fields), start, self.folder / "log")
        (self.folder / "job").write_text(script)
        submission = self.pbs.read_submission(self.run(self.pbs.submit_command("job")))
        self.ids += filter(None, [submission.id])
        return submission

    def once(self, id, state):
        """The job, asked for along with an id that the server does not know."""

        def found():
            [job] = self.pbs.past_jobs(self.run, ["99.head", id], 1)
            return job if job.state == state else None

        return until(found)


@pytest.fixture(params=["pro", "torque"])
def cluster(request, tmp_path):
    made = Cluster(tmp_path, request.param)
    assert made.found.flavour == request.param
    yield made
    (tmp_path / "down").unlink(missing_ok=True)
    made.run(made.pbs.cancel_command(made.ids))
    until(lambda: all(job.state == "ended" for job in made.pbs.jobs(made.run)))


@pytest.mark.parametrize(("cores", "ranks"), [([3], False), ([4, 2], True), ([4, 2], False)])
def test_a_job_its_host_file_and_the_site_agree_on_nodes(cluster, cores, ranks):
    id = cluster.submit('echo "$NCPUS"; cat "$PBS_NODEFILE" >&2', cores, ranks=ranks).id
    ended = cluster.once(id, "ended")
    threads, _, hosts = (cluster.folder / "log").read_text().partition("\n")
    names = [node.name for node in cluster.found.nodes][: len(cores)]
    assert (ended.fate, ended.nodes, ended.cores) == ("succeeded", names, sum(cores))
    assert cluster.pbs.allocation({"NCPUS": threads}, hosts) == list(zip(names, cores, strict=True))


def test_a_job_that_ignores_sigterm_still_ends_at_its_wall_time(cluster):
    id = cluster.submit("trap '' TERM; sleep 60", wall_time=0.5).id
    assert cluster.once(id, "ended").fate == "wall_time"


def test_an_id_that_is_gone_spares_no_other_job(cluster):
    running = cluster.once(cluster.submit("sleep 60", [4, 4]).id, "running").id
    waiting = cluster.submit("sleep 60").id
    assert [node.used_cores for node in cluster.pbs.inspect(cluster.run).nodes] == [4, 4]
    assert [job.state for job in cluster.pbs.jobs(cluster.run)] == ["running", "waiting"]
    cluster.run(cluster.pbs.cancel_command(["99.head", waiting, running]))
    assert [cluster.once(id, "ended").fate for id in (running, waiting)] == ["cancelled"] * 2


def test_a_site_without_history_has_no_past_jobs(cluster):
    id = cluster.once(cluster.submit("exit 1").id, "ended").id
    (cluster.folder / "no-history").touch()
    assert cluster.pbs.past_jobs(cluster.run, [id], 1) == []


def test_a_request_that_no_node_can_meet_is_refused_now_or_in_the_queue(cluster):
    submission = cluster.submit("true", [5])
    assert "refused" in [submission.verdict, *(job.fate for job in cluster.pbs.jobs(cluster.run))]


@pytest.mark.parametrize("fault", ["full", "down"])
def test_a_submit_limit_or_a_stopped_server_means_later(cluster, fault):
    (cluster.folder / fault).touch()
    assert cluster.submit("true").verdict == "later"
