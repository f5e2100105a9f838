"""What every kind of resource must do."""

import base64
import os
import sys

import psutil
import pytest

from providers.interface import ProviderError
from tests.live import until
from tests.testbeds.places import CHOSEN

pytestmark = pytest.mark.on(*(name for name in CHOSEN if name != "pbs-torque"))
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper")


@pytest.mark.on("local", "ssh")
def test_inspection_finds_a_node_with_cores_and_memory(bench):
    (node,) = bench.provider.inspect().nodes
    assert 1 <= node.cores <= psutil.cpu_count()
    assert node.memory_mb == psutil.virtual_memory().total >> 20


def test_a_zero_exit_is_recorded_with_its_small_outputs(bench):
    record = bench.run("echo out; echo err >&2; mkdir d; echo deep > d/f")
    assert (record["outcome"], record["exit_code"]) == ("succeeded", 0)
    texts = {path: bench.text(record, path) for path in record["files"]}
    assert texts == {"stdout": "out\n", "stderr": "err\n", "work/d/f": "deep\n"}


@pytest.mark.parametrize(
    ("fields", "outcome", "code"),
    [
        ({"code": "echo so far; exit 3"}, "failed", "exit_code"),
        ({"code": "echo so far; kill -SEGV $$"}, "failed", "signal"),
        ({"code": "echo so far; sleep 60", "wall_time": 1}, "wall_time", "wall_time"),
    ],
)
def test_each_way_to_fail_has_its_code_and_keeps_the_output(bench, fields, outcome, code):
    record = bench.run(**fields)
    assert (record["outcome"], record["code"], bench.text(record)) == (outcome, code, "so far\n")


def test_a_missing_program_is_named(bench):
    record = bench.run(argv=["/no/such/program"])
    assert (record["code"], record["detail"]) == ("missing_program", "/no/such/program")


def test_commands_run_in_a_row_until_one_fails(bench):
    commands = [
        {"argv": ["sh", "-c", "echo one > made"], "stdin": None},
        {"argv": ["cat"], "stdin": "made"},
        {"argv": ["false"], "stdin": None},
        {"argv": ["echo", "never"], "stdin": None},
    ]
    record = bench.run(commands=commands)
    assert (record["exit_code"], bench.text(record)) == (1, "one\n")


def test_inputs_come_back_only_if_the_task_changed_them(bench):
    inputs = [{"path": name, "data": base64.b64encode(b"x").decode()} for name in ("a", "sub/b")]
    offer = bench.offer("echo y >> sub/b; cp -p a c", inputs=inputs)
    offer["harvest"]["inputs"] = ["a", "sub/b"]
    assert set(bench.ended(bench.launch(offer))["files"]) - {"stdout", "stderr"} == {
        "work/sub/b",
        "work/c",
    }


def test_a_name_that_is_offered_again_starts_once(bench, ledger):
    offer = bench.offer(f"echo ran >> {ledger}")
    bench.launch(offer, offer)
    bench.ended(bench.launch(offer))
    bench.launch(offer)
    bench.run("true")
    assert ledger.read_text() == "ran\n"


def test_a_pass_that_lost_its_lease_cannot_offer(bench):
    bench.run("true")
    stale = bench.connect(fence=1)
    bench.connect(fence=2).poll()
    with pytest.raises(ProviderError, match="newer pass"):
        stale.launch([bench.offer("true")], bench.nodes)


def test_offers_never_hold_more_cores_than_the_node_has(bench, ledger):
    code = "echo {0} >> {1}; sleep 0.05; echo -{0} >> {1}"
    offers = [bench.offer(code.format(n, ledger), cores=n) for n in [1, 3, 2, 4, 1, 1, 2] * 2]
    bench.launch(*offers)
    until(lambda: len(bench.provider.poll().ended) == len(offers))
    steps = [int(line) for line in ledger.read_text().split()]
    assert max(sum(steps[:end]) for end in range(len(steps))) == 4


@pytest.mark.on("local", "ssh")
def test_running_attempts_get_different_gpus(bench):
    code = "echo gpu $CUDA_VISIBLE_DEVICES; sleep 60"
    offers = [bench.offer(code, gpus=1) for _ in range(3)]
    bench.launch(*offers)
    assert [bench.first_line(offer["name"]) for offer in offers[:2]] == ["gpu 0", "gpu 1"]
    assert bench.provider.poll().waiting == {offers[2]["name"]}


def test_a_later_offer_with_a_better_rank_goes_first(bench, ledger):
    blocker = bench.launch(bench.offer("echo up; sleep 60", cores=4))
    bench.first_line(blocker)
    last = bench.launch(bench.offer(f"echo early >> {ledger}", cores=4))
    bench.launch(bench.offer(f"echo late >> {ledger}", cores=4, rank=[-1]))
    until(lambda: len(bench.provider.poll().waiting) == 2)
    bench.provider.cancel([blocker])
    bench.ended(last)
    assert ledger.read_text().split() == ["late", "early"]


def test_only_what_has_not_started_is_withdrawn(bench):
    running, waiting = bench.offer("echo up; sleep 60", cores=4), bench.offer("true")
    bench.first_line(bench.launch(running, waiting))
    bench.provider.poll()
    bench.provider.withdraw([running["name"], waiting["name"]])
    bench.ended(waiting["name"])
    report = bench.provider.poll()
    assert report.ended[waiting["name"]]["outcome"] == "withdrawn"
    assert list(report.running) == [running["name"]]


@linux_only
def test_cancel_ends_children_that_detached_and_ignore_sigterm(bench):
    name = bench.launch(
        bench.offer("""(setsid env -i sh -c 'trap "" TERM; echo $$; sleep 600' &); sleep 600""")
    )
    child = int(bench.first_line(name))
    bench.provider.poll()
    bench.provider.cancel([name])
    assert bench.ended(name)["outcome"] == "cancelled"
    assert not psutil.pid_exists(child)


@linux_only
def test_what_a_task_leaves_running_ends_with_it(bench):
    record = bench.run("setsid sleep 600 & echo $!")
    assert record["outcome"] == "succeeded"
    assert not psutil.pid_exists(int(bench.text(record)))


@pytest.mark.parametrize("then", ["import time; time.sleep(60)", "pass"])
def test_a_child_that_outgrows_the_memory_fails_a_parent_that_exits_0(bench, then):
    hog = f"{bench.python} -c 'x = b\"x\" * (400 << 20); {then}'; exit 0"
    record = bench.run(hog, memory_mb=100, programs=[bench.python])
    assert record["outcome"] == "out_of_memory"


def test_a_large_stack_is_for_the_task_that_asks_for_it(bench):
    code = "ulimit -s; ulimit -H -s"
    before = bench.text(bench.run(code))
    soft, hard = bench.text(bench.run(code, large_stack=True)).split()
    assert soft == hard or sys.platform == "darwin"
    assert bench.text(bench.run(code)) == before


def test_large_outputs_stay_until_they_are_released(bench):
    offer = bench.offer("head -c 100000 /dev/zero > big; touch scratch.tmp")
    offer["harvest"]["discard"] = ["*.tmp"]
    name = bench.launch(offer)
    assert "files" not in bench.ended(name)
    outputs = dict(bench.provider.outputs(bench.address(name), offer["harvest"]))
    assert outputs == {"stdout": 0, "stderr": 0, "work/big": 100000}
    bench.provider.release([name])
    until(lambda: not bench.provider.poll().ended)
    until(lambda: not any("big" in names for _, _, names in os.walk(bench.data)))


def test_files_that_a_task_closed_to_itself_still_come_back(bench):
    record = bench.run("mkdir d; echo x > d/f; chmod 0 d/f d . ..")
    assert bench.text(record, "work/d/f") == "x\n"


def test_links_are_followed_only_inside_the_folder(bench):
    code = "echo x > real; ln -s real in; ln -s /etc/passwd out; ln -s /etc dir; mkfifo pipe"
    name = bench.launch(bench.offer(code + "; ln -sf /etc/passwd ../stderr"))
    assert set(bench.ended(name)["files"]) == {"stdout", "work/real", "work/in"}
    for path in ("work/out", "work/dir/passwd", "work/pipe", "stderr", "work/../../../key"):
        with pytest.raises(OSError):  # noqa: PT011
            bench.provider.open(bench.address(name), path)


def in_turn(bench, *codes, **fields):
    offers = [bench.offer(code, cores=4, kin="like", **fields) for code in codes]
    bench.launch(*offers)
    return [bench.ended(offer["name"]) for offer in offers]


@pytest.mark.parametrize(
    "mess",
    [
        "mkdir -p d/e; touch f d/e/g $TMPDIR/h; ln -s / l; chmod 0 d",
        "rm ../stderr; mkfifo ../stderr",
        "cd ..; mv work old; ln -s old work; touch work/f",
        "chmod 500 .",
        "head -c 9999 /dev/zero > big",
    ],
)
def test_like_attempts_each_find_an_empty_folder(bench, mess):
    look = "ls -A . | cat; ls -A $TMPDIR | cat; touch new && echo second"
    first, second = in_turn(bench, f"echo first; echo error >&2; {mess}", look)
    texts = {path: bench.text(second, path) for path in second["files"]}
    assert texts == {"stdout": "second\n", "stderr": "", "work/new": ""}
    if "files" in first:
        assert bench.text(first) == "first\n"
    else:
        with bench.provider.open(bench.address("a0"), "work/big") as file:
            assert len(file.read()) == 9999


def test_only_like_attempts_share_a_folder_and_none_shows_anothers_log(bench):
    first, second = in_turn(bench, "ls -id .; echo 1", "ls -id .; echo 2")
    assert bench.text(first)[:-2] == bench.text(second)[:-2]
    with pytest.raises(FileNotFoundError):
        bench.provider.open(bench.address("a0"), "stdout")
    assert bench.text(bench.run("ls -id .", kin="other")) != bench.text(first)[:-2]


def test_like_attempts_keep_their_absolute_links(bench):
    records = in_turn(bench, *["echo x > a; ln -s $PWD/a b"] * 3)
    assert [bench.text(record, "work/b") for record in records] == ["x\n"] * 3


def test_writing_to_dev_stdout_keeps_the_log_so_far(bench):
    record = bench.run(
        "echo 1; echo 2 > /dev/stdout; echo 3 | tee /dev/stderr; echo 4 >/dev/stderr"
    )
    assert (bench.text(record), bench.text(record, "stderr")) == ("1\n2\n3\n", "3\n4\n")


def test_a_long_log_is_kept_whole(bench):
    offer = bench.offer("head -c 50000000 /dev/zero; head -c 70000 /dev/zero >&2")
    name = bench.launch(offer)
    bench.ended(name)
    sizes = dict(bench.provider.outputs(bench.address(name), offer["harvest"]))
    assert sizes == {"stdout": 50000000, "stderr": 70000}
