"""The runner and its keepers are killed for real."""

import signal
import sys

import psutil
import pytest

from providers import bundle
from tests.live import until

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="reads the process tree"),
    pytest.mark.on("local"),
]


def started(bench, code):
    """Launch code after a line with its process id. Gives the name, keeper and runner."""
    name = bench.launch(bench.offer(f"echo $$; {code}"))
    task = psutil.Process(int(bench.first_line(name)))
    return name, task, task.parent(), task.parent().parent()


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_task_outlives_its_runner_and_its_exit_is_not_lost(bench, ledger):
    name, _, keeper, runner = started(bench, f"until [ -e {ledger} ]; do sleep 0.02; done; exit 7")
    journal = bench.provider.poll().journal
    runner.kill()
    ledger.touch()
    until(lambda: gone(keeper))
    assert bench.ended(name)["exit_code"] == 7
    assert bench.provider.poll().journal == journal


def test_a_new_runner_counts_and_cancels_what_the_old_one_started(bench):
    name, task, _, runner = started(bench, "sleep 600")
    runner.kill()
    until(lambda: gone(runner))
    wide = bench.launch(bench.offer("true", cores=4))
    assert bench.provider.poll().waiting == {wide}
    bench.provider.cancel([name])
    assert bench.ended(name)["outcome"] == "cancelled"
    assert gone(task)
    assert bench.ended(wide)["outcome"] == "succeeded"


@pytest.mark.parametrize("runner_too", [False, True])
def test_an_attempt_whose_keeper_is_killed_is_ended_before_it_counts_as_lost(bench, runner_too):
    name, task, keeper, runner = started(bench, "sleep 600")
    if runner_too:
        runner.kill()
    keeper.kill()
    assert bench.ended(name)["outcome"] == "lost"
    assert gone(task)


def test_a_shutdown_of_the_machine_is_a_preemption(bench):
    name, task, keeper, _ = started(bench, "trap 'exit 0' TERM; sleep 600 & wait")
    until(task.children)
    keeper.send_signal(signal.SIGTERM)
    task.send_signal(signal.SIGTERM)
    assert bench.ended(name)["outcome"] == "preempted"


def test_a_runner_that_nobody_needs_leaves_and_its_records_stay(bench, ledger):
    name, _, _, runner = started(bench, f"until [ -e {ledger} ]; do sleep 0.02; done")
    ledger.touch()
    until(lambda: gone(runner))
    assert bench.provider.poll().ended[name]["outcome"] == "succeeded"


def test_a_task_that_stops_its_keeper_does_not_escape_it(bench):
    name, task, keeper, _ = started(bench, "exec env -i sleep 600 >/dev/null 2>&1")
    until(lambda: task.name() == "sleep")
    keeper.suspend()
    assert bench.ended(name)["outcome"] == "lost"
    assert gone(task)


def test_after_an_upgrade_a_new_runner_takes_over_the_running_attempts(bench, ledger, monkeypatch):
    name, _, _, runner = started(bench, f"until [ -e {ledger} ]; do sleep 0.02; done")
    monkeypatch.setattr(bundle, "name", lambda: "runner-newer.pyz")
    assert list(bench.provider.poll().running) == [name]
    assert gone(runner)
    ledger.touch()
    assert bench.ended(name)["outcome"] == "succeeded"
