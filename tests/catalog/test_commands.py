import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.catalog import commands, templates
from scheduler.catalog.commands import Installed
from scheduler.catalog.package import Package
from tests.catalog.bundled import bundled

MPIRUN = Installed("/opt/p/bin/p", launcher=["mpirun", "-np", "{{ cores }}"])
HOSTILE = st.text() | st.sampled_from(["a b", "$(id)", "{{ 7 * 7 }}", "'; x", "", "a\nb"])


def package(**fields):
    return Package.model_validate({"name": "p", "params": {"x": {}}, **fields})


def values(spec, x=None, inputs=None):
    asked = commands.request_values(spec, "", {"x": x}, inputs or {})
    return asked | {"program": MPIRUN.program, "cores": 4, "nodes": 1, "memory_mb": 1000}


def argvs(spec, x=None, installed=MPIRUN):
    return [command["argv"] for command in commands.build(spec, installed, values(spec, x))]


@given(HOSTILE)
def test_a_template_is_exactly_one_argument(text):
    spec = package(command=["p", "{{ params.x }}", "--x={{ params.x }}"])
    assert argvs(spec, text) == [["p", text, f"--x={text}"]]


@given(st.lists(HOSTILE, max_size=5))
def test_each_item_is_exactly_one_argument(items):
    spec = package(command=["p", {"arg": "{{ item }}", "each": "params.x"}])
    assert argvs(spec, items) == [["p", *items]]


def test_setup_lines_run_first_and_never_parse_the_arguments():
    spec = package(command=["sh", "-c", 'printf "%s" "$A$0"', "{{ params.x }}"])
    installed = Installed(setup=["export A=set:"])
    [argv] = argvs(spec, "$(id) 'a  b", installed)
    env = commands.environment(spec, installed, values(spec))
    assert subprocess.check_output(argv, env=env) == b"set:$(id) 'a  b"
    assert "set:" not in str(argv)
    assert commands.without_setup(argv)[0] == "sh"


def test_arguments_and_steps_apply_only_when_their_condition_holds():
    steps = [{"command": ["a"], "when": "params.x"}, ["b", {"arg": "-x", "when": "params.x"}]]
    assert argvs(package(commands=steps), True) == [["a"], ["b", "-x"]]
    assert argvs(package(commands=steps), False) == [["b"]]


def test_the_launcher_goes_before_the_steps_of_an_mpi_package():
    spec = package(parallel="mpi", commands=[{"command": ["a"], "launcher": False}, ["b"]])
    assert argvs(spec) == [["a"], ["mpirun", "-np", "4", "b"]]


@pytest.mark.parametrize(("parallel", "threads"), [("mpi", "1"), ("threads", "4")])
def test_ranks_times_threads_is_the_grant(parallel, threads):
    spec = package(command=["p"], parallel=parallel)
    assert commands.environment(spec, MPIRUN, values(spec))["OMP_NUM_THREADS"] == threads


def test_the_environment_of_an_installation_wins():
    spec = package(command=["p"], env={"A": "{{ program | prefix }}/share", "B": "package"})
    env = commands.environment(spec, Installed(env={"B": "site"}), values(spec))
    assert (env["A"], env["B"]) == ("/opt/p/share", "site")


def test_xtb_gets_large_stacks():
    spec = bundled("xtb")
    assert spec.large_stack
    assert commands.environment(spec, MPIRUN, values(spec))["OMP_STACKSIZE"] == "512M"


def test_a_template_cannot_reach_into_python():
    with pytest.raises(templates.TemplateFailed):
        argvs(package(command=["{{ params.x.__class__.__mro__ }}"]), "")


def test_an_input_is_found_by_its_suffix_and_never_reads_as_an_option():
    spec = package(command=["p"], inputs={"a": {}, "b": {}})
    given = values(spec, inputs={"b": "-A.TOP"})
    assert given["inputs"]["a"] == ""
    assert templates.render("{{ inputs | ending_in('.top') }}", given) == "./-A.TOP"
