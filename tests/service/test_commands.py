import re
import subprocess
import sys

import psutil
import pytest
import yaml

from jobferry.commands.values import typed_params
from tests.conftest import bench_catalog
from tests.live import live_site, until


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with live_site(tmp_path_factory.mktemp("site")) as site:
        site.start()
        site.link = until(lambda: re.search(r"http\S+first-admin\S+", site.log.read_text()))[0]
        site.link_status = site.api.get(site.link).status_code
        site.sign_in_as_admin()
        site.apply(bench_catalog())
        yield site


def test_the_first_start_prints_a_link_that_ends_with_the_first_admin(site):
    assert (site.link_status, site.api.get(site.link).is_success) == (200, False)


def test_this_machine_is_registered_with_its_real_size(site):
    (node,) = site.get("resources/local/")["nodes"]
    assert 1 <= node["cores"] <= psutil.cpu_count()
    assert node["memory_mb"] == psutil.virtual_memory().total >> 20


def test_it_listens_on_loopback_only_and_keeps_its_folder_private(site):
    sockets = [c for p in site.processes() for c in p.net_connections() if c.status == "LISTEN"]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    assert site.data.stat().st_mode & 0o077 == 0


def test_a_port_that_is_taken_is_refused(site):
    done = site.command("serve", "--port", str(site.port))
    assert (done.returncode, "Choose another --port" in done.stderr) == (1, True)


def test_run_prints_results_and_exits_0_only_if_completed(site, tmp_path):
    for name in ("first", "second"):
        (tmp_path / name).write_text("2")
    files = (tmp_path / "first", tmp_path / "second")
    done = site.command("run", "sh", *files, "-p", "code=echo answer $(cat first second)")
    assert (done.returncode, done.stdout) == (0, "answer = 22.0 eV\n")
    failed = site.command("run", "sh", "-p", "code=exit 4")
    assert (failed.returncode, "exit code 4" in failed.stderr) == (1, True)
    unknown = site.command("run", "scrypt")
    assert (unknown.returncode, "Did you mean 'script'?" in unknown.stderr) == (2, True)


def test_the_demo_gives_the_energy_of_its_sample(site, tmp_path):
    sample = site.get("packages/tblite/")["inputs"]["geometry"]["sample"]
    (tmp_path / sample["name"]).write_text(sample["text"])
    done = site.command("run", "tblite", tmp_path / sample["name"])
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"^energy = (\S+) eV$", done.stdout, re.M)[1]) == pytest.approx(
        -309.9885, abs=2e-3
    )


def test_a_catalog_exports_and_a_broken_one_is_named(site):
    assert "bench" in [
        r["name"] for r in yaml.safe_load(site.command("catalog", "export").stdout)["resources"]
    ]
    done = site.command(
        "catalog", "apply", "-", input="pack_limits: [{package: x, max_cores: many}]"
    )
    assert (done.returncode, "pack_limits[x].max_cores" in done.stderr) == (1, True)


def test_users_and_tokens_are_refused_in_plain_words(site):
    assert "already exists" in site.command("adduser", "admin").stderr
    assert "Did you mean 'admin'?" in site.command("token", "admn").stderr


def test_client_commands_start_without_django():
    code = "import sys, jobferry.cli; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": "string"}, "007", "007"),
        ({"type": "string"}, "a=b", "a=b"),
        ({"type": "integer"}, "+1", 1),
        ({"type": "integer"}, "one", "one"),
        ({"type": "number"}, ".5", 0.5),
        ({"type": "number"}, "nan", "nan"),
        ({"type": "boolean"}, "True", True),
        ({"type": "array"}, "[1, 2]", [1, 2]),
        ({"enum": ["1", "ff"]}, "1", "1"),
    ],
)
def test_a_parameter_is_typed_by_its_schema(schema, text, value):
    assert typed_params({"params": {"p": schema}}, [f"p={text}"]) == {"p": value}
