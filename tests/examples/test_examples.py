"""The examples, and those in the docs, on a real site with real programs."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.live import live_site

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(
    not shutil.which("xtb") and not os.environ.get("CI"), reason="xtb is not installed"
)


def blocks(page, language):
    found = re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.S | re.M
    )
    assert found
    return found


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with live_site(tmp_path_factory.mktemp("site")) as site:
        site.env["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))
        site.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{site.env['PATH']}"
        site.start()
        site.sign_in_as_admin()
        yield site


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples", tmp_path / "examples"))


def submit(site, file, **options):
    """The results of each step's tasks."""
    done = site.command("submit", file, "--json", **options)
    assert done.returncode == 0, done.stderr
    steps = {}
    for row in json.loads(done.stdout)["results"]:
        steps.setdefault(row["step"], []).append(row["results"])
    return steps


def test_three_steps_give_the_free_energy_of_a_reaction(site):
    steps = submit(site, "hydration/hydration.yaml")
    assert list(steps) == ["optimise", "frequencies", "summary"]
    energies = [each["energy"] for each in steps["optimise"]]
    assert energies == pytest.approx([-11.39187, -6.27126, -5.07054], abs=1e-4)
    assert [each["energy"] for each in steps["frequencies"]] == pytest.approx(energies, abs=1e-5)
    assert steps["summary"] == [{"reaction_free_energy": pytest.approx(-76.8, abs=1)}]


def test_fifty_points_merge_into_the_curve_of_nitrogen(site):
    steps = submit(site, "bond-scan/bond-scan.yaml")
    assert steps["merge"] == [{"bond_length": pytest.approx(1.0982, abs=1e-3)}]
    path = site.command("get", "bond-scan", "curve.dat", check=True).stdout.strip()
    curve = dict(line.split() for line in Path(path).read_text().splitlines())
    assert list(curve) == [f"{hundredths / 100:.2f}" for hundredths in range(90, 140)]
    assert float(curve["1.10"]) == pytest.approx(-5.76393, abs=1e-4)


def test_the_best_frames_of_a_search_are_refined(site):
    energies = [each["energy"] for each in submit(site, "conformers/conformers.yaml")["refine"]]
    assert (len(energies), min(energies)) == (3, pytest.approx(-11.39434, abs=1e-4))


@pytest.mark.parametrize("text", blocks("workflows.md", "yaml"), ids=lambda text: text.split()[1])
def test_a_workflow_in_the_docs_completes_with_results(site, text):
    assert all(results for step in submit(site, "-", input=text).values() for results in step)


@pytest.mark.parametrize(
    ("language", "program"),
    [("sh", ["bash", "-euo", "pipefail", "-c"]), ("python", [sys.executable, "-c"])],
)
def test_the_examples_of_the_client_run_in_their_order(site, language, program):
    for text in blocks("client.md", language):
        done = subprocess.run([*program, text], env=site.env, capture_output=True, text=True)
        assert done.returncode == 0, f"{text}\n{done.stderr}"
