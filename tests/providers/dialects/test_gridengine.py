"""Recorded on Son of Grid Engine 8.1.9. Univa's forms are made by changing those records."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from providers.batch.dialect import Answer, Request
from providers.interface import ProviderError
from providers.kinds.gridengine import GridEngine

RECORDED = Path(__file__).parent / "recorded" / "gridengine"
FILES = {
    "qstat -xml": "qstat.xml",
    "qstat -j": "qstat-j.txt",
    "qacct -o": "qacct.txt",
    "qhost -xml": "qhost.xml",
    **{f"qconf -{o}": f"qconf-{o}.txt" for o in ("spl", "sp", "sc", "se", "sq")},
}
IDS = [str(number) for number in range(1, 11)]


def recorded(name):
    return (RECORDED / name).read_text()


class Cell:
    """Answers as recorded, after each (old, new) of `changes`."""

    def __init__(self, *changes, answers=None):
        self.changes, self.answers, self.asked = changes, answers or {}, []

    def __call__(self, argv):
        self.asked.append(list(argv))
        command = " ".join(argv[:2])
        out = recorded(FILES[command])
        for old, new in self.changes:
            out = out.replace(old, new)
        return self.answers.get(command, Answer(0, out))


def dialect(flavour="", **own):
    return GridEngine(GridEngine.settings_type(**own), "ada", flavour)


def options(engine=None, cores=(1,), **asked):
    script = (engine or dialect()).script(Request("j1", cores, **asked), "/w/start", "/w/log")
    return [line[3:] for line in script.splitlines() if line.startswith("#$ ")]


def by_name(found):
    return {each.name: each for each in found}


def test_a_plain_job_is_checked_warned_never_rerun_and_needs_no_parallel_environment():
    assert options() == [
        *("-N j1", "-S /bin/bash", "-cwd", "-o /w/log", "-j y"),
        *("-r n", "-m n", "-notify", "-w e"),
    ]


@pytest.mark.parametrize(
    ("asked", "option"),
    [
        ({"cores": (4,), "ranks": True}, "-pe smp 4"),
        ({"cores": (4, 4), "ranks": True}, "-pe mpi 8"),
        ({"wall_time": 172800}, "-l h_rt=48:00:00"),
        ({"wall_time": 29.1}, "-l h_rt=00:00:30"),
        ({"cores": (4,), "memory_mb": 1000}, "-l mem_total=1000M"),
        ({"cores": (3,), "gpus": 2}, "-l gpu=0.66666"),
        ({"queue": "long.q"}, "-q long.q"),
        ({"account": "lab"}, "-P lab"),
        ({"priority": -1}, "-p -100"),
        ({"priority": 2}, "-js 1000"),
        ({"exclusive": True}, "-l exclusive=true"),
        ({"use": ["a", "b"], "avoid": ["c", "d", "e"]}, "-l h=a|b"),
        ({"use": ["a", "b", "c"], "avoid": ["d", "e"]}, "-l h=!(d|e)"),
        ({"directives": ["-w n"]}, "-w n"),
    ],
)
def test_the_request_is_carried(asked, option):
    assert options(**asked)[-1] == option


@pytest.mark.parametrize(
    ("definition", "asked"),
    [
        ("m_mem_free mfree MEMORY <= YES YES 0 0", "m_mem_free=251M"),
        ("h_vmem h_vmem MEMORY <= YES JOB 0 0", "h_vmem=1001M"),
        ("h_vmem h_vmem MEMORY <= FORCED NO 0 0", "h_vmem=251M"),
        ("h_vmem h_vmem MEMORY <= YES NO 0 0", "mem_total=1001M"),
    ],
)
def test_memory_is_asked_as_the_site_counts_it(definition, asked):
    flavour = dialect().inspect(Cell(answers={"qconf -sc": Answer(0, definition)})).flavour
    assert f"-l {asked}" in options(dialect(flavour), (4,), memory_mb=1001)


def test_a_load_value_is_not_checked_because_the_check_would_always_refuse_it():
    flavour = dialect(memory_complex="mem_free").inspect(Cell()).flavour
    asked = options(dialect(flavour, memory_complex="mem_free"), (4,), memory_mb=1000)
    assert "-l mem_free=1000M" in asked and "-w e" not in asked


def test_parallel_environments_are_found_by_their_rule_unless_the_settings_name_them():
    flavour = dialect().inspect(Cell(("smp", "cores"), ("mpi", "wide"))).flavour
    assert "-pe cores 2" in options(dialect(flavour), (2,))
    assert "-pe wide 4" in options(dialect(flavour), (2, 2))
    assert "-pe mpi-2 4" in options(dialect(flavour, ranks_pe="mpi-{cores}"), (2, 2))


def test_a_setting_cannot_add_an_option():
    with pytest.raises(ValueError, match="threads_pe"):
        dialect(threads_pe="smp 1 -q other")


@pytest.mark.parametrize(
    ("code", "said", "verdict", "about"),
    [
        (1, 'Job was rejected because job requests unknown queue "x"', "refused", "queue"),
        (1, 'job rejected: the requested project "x" does not exist', "refused", "account"),
        (1, "error: no suitable queues", "refused", ""),
        (25, "job rejected: only 1 jobs are allowed per user (current job count: 4)", "later", ""),
        (1, "commlib error: got select error (Connection refused)", "later", ""),
        (1, "unable to send message to qmaster using port 1: got send timeout", "unclear", ""),
        (1, "failed receiving gdi request response for mid=1", "unclear", ""),
        (None, "", "unclear", ""),
    ],
)
def test_a_job_counts_as_not_taken_only_when_that_is_certain(code, said, verdict, about):
    read = dialect().read_submission(Answer(code, "", f"Unable to run job: {said}\nExiting.\n"))
    assert (read.verdict, read.about) == (verdict, about)


@pytest.mark.parametrize(
    "answer",
    [
        Answer(0, "Welcome to 2 clusters\n41\n"),
        Answer(1, "", 'Unable to run job: warning: no queue\nYour job 41 ("j") has been submitted'),
    ],
)
def test_the_id_is_found_among_other_words(answer):
    read = dialect().read_submission(answer)
    assert (read.verdict, read.id) == ("accepted", "41")


def test_the_rows_of_a_parallel_job_are_one_job():
    (job,) = (job for job in dialect().jobs(Cell()) if job.id == "6")
    assert (job.state, job.cores, job.nodes, job.wall_time) == ("running", 3, ("node1",), 3600)
    assert (job.owner, job.queue, job.started_at.tzinfo) == ("ada", "all.q", UTC)


def test_a_job_in_eqw_is_held_with_its_error():
    job = by_name(dialect().jobs(Cell()))["parked"]
    assert (job.state, job.raw_state, job.fate) == ("waiting", "Eqw", "held")
    assert job.reason.startswith('error: can\'t open output file "/missing/log"')


def test_a_job_in_eqw_is_held_even_if_its_error_cannot_be_read():
    assert (
        by_name(dialect().jobs(Cell(answers={"qstat -j": Answer(None)})))["parked"].fate == "held"
    )


@pytest.mark.parametrize(
    ("letters", "state", "fate"),
    [
        ("qw", "waiting", None),
        ("hqw", "waiting", "held"),
        ("Rq", "waiting", "preempted"),
        ("t", "running", None),
        ("S", "running", None),
        ("dr", "running", "cancelled"),
        ("Xy", "unknown", None),
    ],
)
def test_other_states_take_one_command(letters, state, fate):
    cell = Cell(("Eqw", letters))
    job = by_name(dialect().jobs(cell))["parked"]
    assert (job.state, job.raw_state, job.fate, len(cell.asked)) == (state, letters, fate, 1)


def test_a_job_that_is_not_xml_does_not_spoil_the_listing():
    assert len(dialect().jobs(Cell(("onhold", "a<b&\x01")))) == len(dialect().jobs(Cell()))


def test_an_empty_queue_is_no_jobs():
    assert dialect().jobs(lambda argv: Answer(0, recorded("empty.xml"))) == []


@pytest.mark.parametrize("answer", [Answer(1), Answer(0), Answer(0, recorded("qstat.xml")[:-15])])
def test_a_listing_that_failed_or_is_cut_short_is_an_error(answer):
    with pytest.raises(ProviderError):
        dialect().jobs(lambda argv: answer)


def test_past_jobs_have_their_fates_from_one_command_with_a_window():
    cell = Cell()
    assert {job.name: job.fate for job in dialect().past_jobs(cell, IDS[1:], 3)} == {
        "good": "succeeded",
        "bad": "failed",
        "wall": "wall_time",
        "hog": "out_of_memory",
        "deleted": "cancelled",
        "paused": "preempted",
    }
    assert cell.asked == [["qacct", "-o", "ada", "-d", "3", "-j"]]


@pytest.mark.parametrize(
    ("failed", "deleter", "fate"),
    [
        ("44  : execd enforced h_rt limit", "NONE", "wall_time"),
        ("46  : execd enforced h_vmem limit", "NONE", "out_of_memory"),
        ("100 : assumedly after job", "bob@login", "cancelled"),
        ("22  : execd doesn't know job", "NONE", "node_failure"),
    ],
)
def test_univa_records_are_read(failed, deleter, fate):
    record = (
        "qname        all.q\njobnumber    5\nend_time     02/03/2026 04:05:06.789\n"
        f"failed       {failed}\ndeleted_by   {deleter}\nexit_status  137\n"
    )
    (job,) = dialect().past_jobs(lambda argv: Answer(0, record), ["5"], 1)
    assert (job.fate, job.ended_at) == (fate, datetime(2026, 2, 3, 4, 5, 6, tzinfo=UTC))


def test_jobs_that_had_one_id_stay_apart_and_the_later_comes_last():
    cell = Cell(("jobnumber    7", "jobnumber    1"))
    assert [job.name for job in dialect().past_jobs(cell, ["1"], 1)] == ["excl", "paused"]


def test_no_accounting_is_no_history_but_a_time_out_is_an_error():
    missing = Answer(1, "no jobs running since startup\n", "accounting: No such file or directory")
    assert dialect().past_jobs(lambda argv: missing, ["1"], 1) == []
    with pytest.raises(ProviderError):
        dialect().past_jobs(lambda argv: Answer(None), ["1"], 1)


def test_a_node_has_all_its_gpus_even_while_some_are_in_use():
    (node,) = dialect().inspect(Cell()).nodes
    assert (node.name, node.state, node.cores, node.used_cores) == ("node1", "up", 8, 4)
    assert (node.gpus, node.memory_mb, node.rack) == (2, 24100, "r1")
    assert (node.software, node.queues) == (("linux", "avx2"), ("all.q",))


@pytest.mark.parametrize(
    ("letters", "state"), [("d", "down"), ("au", "down"), ("a", "up"), ("Z", "unknown")]
)
def test_a_node_is_in_the_state_of_its_queues(letters, state):
    hosts = Answer(0, recorded("qhost-disabled.xml").replace(">d<", f">{letters}<"))
    (node,) = dialect().inspect(Cell(answers={"qhost -xml": hosts})).nodes
    assert node.state == state and letters in node.raw_state


@pytest.mark.parametrize(
    ("limit", "seconds"), [("INFINITY", None), ("1:00:00,[@long=48:00:00]", 172800)]
)
def test_a_queue_has_its_longest_wall_time(limit, seconds):
    assert dialect().inspect(Cell(("INFINITY", limit))).queues == {"all.q": seconds}


def test_nodes_are_found_where_qconf_is_denied():
    denied = {command: Answer(1, "", "denied") for command in FILES if "qconf" in command}
    found = dialect().inspect(Cell(answers=denied))
    assert (len(found.nodes), found.queues, found.flavour) == (1, {"all.q": None}, "")


def test_the_allocation_adds_up_a_hosts_queues_and_a_serial_job_has_one_core():
    hosts = "b 2 all.q@b UNDEFINED\na 4 all.q@a UNDEFINED\nb 1 long.q@b UNDEFINED\n"
    assert dialect().allocation({}, hosts) == [("b", 3), ("a", 4)]
    assert dialect().allocation({"HOSTNAME": "a"}, "") == [("a", 1)]
    assert dialect().allocation({"HOSTNAME": "a", "PE_HOSTFILE": "/unreadable"}, "") == []


@seed(1)
@settings(deadline=None, database=None)
@given(st.floats(0, 1), st.integers(0, 200), st.text(max_size=20))
def test_damaged_output_is_read_or_is_a_provider_error(where, length, noise):
    def run(argv):
        out = recorded(FILES[" ".join(argv[:2])])
        at = int(where * len(out))
        return Answer(0, out[:at] + noise + out[at + length :])

    for call in (dialect().jobs, dialect().inspect, lambda run: dialect().past_jobs(run, IDS, 1)):
        with suppress(ProviderError):
            call(run)
    dialect().read_submission(Answer(length % 2, noise, noise))
    dialect().allocation({}, noise)
    options(dialect(noise))
