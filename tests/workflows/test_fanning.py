from tests.workflows.conftest import step

FRAMES = "".join(f"1\\n {energy}\\nH 0 0 {z}\\n" for z, energy in enumerate([-1.0, -3.5, -2.0]))


def test_frames_are_ranked_and_the_best_go_on_with_their_own_files(submit):
    flow = submit(
        step("search", f"printf '{FRAMES}' > all.xyz"),
        step(
            "rank", "echo answer $(sed -n 2p *.xyz)", each={"task": "search", "frames": "all.xyz"}
        ),
        step(
            "refine",
            "echo answer $(tail -1 m.xyz | cut -d' ' -f4)",
            each={"task": "rank", "best": 2, "by": "answer"},
            inputs={"data": {"task": "rank", "path": "data", "as": "m.xyz"}},
        ),
    )
    assert [each["count"] for each in flow.answer["steps"]] == [1, None, None]
    assert flow.rest() == "completed"
    assert flow.answers("rank") == [-1, -3.5, -2]
    assert flow.answers("refine") == [1, 2]
    assert [task.name for task in flow.tasks("refine")] == ["refine all-2", "refine all-3"]


def test_the_best_frames_can_be_taken_by_their_title_lines(submit):
    each = {"task": "search", "frames": "*.xyz", "best": 1, "as": "m.xyz"}
    flow = submit(
        step("search", f"printf '{FRAMES}' > all.xyz"), step("one", "cat m.xyz", each=each)
    )
    assert flow.rest() == "completed"
    assert flow.stdout("one") == "1\n -3.5\nH 0 0 1\n"


def test_files_fan_out_in_their_natural_order_and_cross_with_a_sweep(submit):
    flow = submit(
        step("split", "for n in 2 10; do echo $n > part$n.txt; done"),
        step(
            "use",
            "echo answer $(($(cat part*) * {{ k }}))",
            each={"task": "split", "files": "*.txt"},
            sweep={"over": {"k": [1, -1]}},
        ),
        step("sum", "cat all/*/stdout", files=[{"task": "use", "path": "stdout", "as": "all"}]),
    )
    assert flow.rest() == "completed"
    assert flow.stdout("sum").split()[1::2] == ["2", "-2", "10", "-10"]


def test_logs_fan_out_only_by_their_names_and_also_if_they_are_empty(submit):
    flow = submit(
        step("split", "touch a b"),
        step("all", each={"task": "split", "files": "*"}),
        step("log", each={"task": "split", "files": "stderr"}),
    )
    assert flow.rest() == "completed"
    assert [task.name for task in flow.tasks("all")] == ["all a", "all b"]


def test_a_line_of_fan_outs_has_a_limit(refusal, monkeypatch):
    monkeypatch.setattr("scheduler.actions.workflows.graph.MOST_FAN_OUTS", 1)
    first = step("a", sweep={"over": {"cores": [1]}})
    line = [step("b", each={"task": "a"}), step("c", each={"task": "b"})]
    assert "tasks.2.each: At most 1 steps" in refusal(first, *line)


def test_each_task_follows_its_own_origin_so_one_failure_holds_back_one_line(submit, shared):
    first = f"echo answer {{{{ n }}}} | tee x; test {{{{ n }}}} != 2 -o -e {shared}/mended"
    flow = submit(
        step("opt", first, sweep={"over": {"n": "1-3"}}),
        step("freq", each={"task": "opt"}),
        step("sp", "cat x", each={"task": "freq"}, inputs={"data": {"task": "opt", "path": "x"}}),
        final=step("end"),
    )
    assert flow.answer["counts"] == {"queued": 3, "defined": 7}
    assert flow.rest() == "blocked"
    assert flow.answers("sp") == [1, None, 3]
    assert "'opt 2' failed" in flow.tasks("sp")[1].reason
    (shared / "mended").touch()
    flow.post("retry")
    assert flow.rest() == "completed"
    assert flow.answers("sp") == [1, 2, 3]


def test_a_fan_out_over_nothing_says_so_and_can_be_retried(submit, shared):
    flow = submit(
        step("split", f"cp {shared}/*.txt . || true"),
        step("use", each={"task": "split", "files": "*.txt"}),
        step("then", each={"task": "use"}),
    )
    assert flow.rest() == "blocked"
    assert "No completed task of split has a file that fits '*.txt'" in flow.get()["reason"]
    (shared / "a.txt").touch()
    flow.post("rerun", step="split")
    assert flow.rest() == "completed"
    assert flow.get()["counts"] == {"completed": 3}


def test_a_cancelled_fan_out_makes_no_task_until_it_is_retried(submit):
    flow = submit(step("split", "touch a"), step("use", each={"task": "split", "files": "a"}))
    assert flow.post("cancel").json()["state"] == "cancelled"
    flow.post("retry")
    assert flow.rest() == "completed"
    assert len(flow.tasks("use")) == 1


def test_a_task_keeps_the_swept_parameters_of_its_origin_unless_it_has_its_own(submit):
    flow = submit(
        step("opt", "echo answer {{ charge }}", sweep={"over": {"charge": [1, -1]}}),
        step("freq", "echo answer {{ charge }}", each={"task": "opt"}),
        step("low", "echo answer {{ charge }}", each={"task": "freq", "best": 1, "by": "answer"}),
        step("own", "echo answer {{ charge }}", each={"task": "opt"}, params={"charge": 0}),
    )
    assert flow.rest() == "completed"
    assert [flow.answers(name) for name in ("freq", "low", "own")] == [[1, -1], [-1], [0, 0]]


def test_a_fanned_out_file_is_not_used_once_its_origin_has_run_again(submit):
    flow = submit(step("a", "touch x"), step("b", each={"task": "a", "files": "x"}))
    for name, state in (("b", "completed"), ("a", "completed"), ("b", "failed")):
        flow.rest()
        flow.post("rerun", step=name)
        assert flow.rest() == state
    assert "earlier run of a" in flow.task("b").reason
