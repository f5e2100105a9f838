"""The bundled packages, with the real programs where they are installed."""

import re
import sys

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from scheduler.models import Task
from tests.catalog.bundled import DEFINITIONS, bundled, samples

WATER = "O 0 0 0.12\nH 0 0.76 -0.47\nH 0 -0.76 -0.47\n"
ODD_NAME = "-my $(mol); é 'one'"


def near(value, within=1e-5):
    return pytest.approx(value, abs=within)


def edits(task):
    return [(edit["before"], edit["after"]) for edit in task["attempts"][-1]["edits"]]


@pytest.mark.parametrize("name", sorted(set(DEFINITIONS) - {"script", "program"}))
def test_a_bundled_package_describes_itself(name):
    package = bundled(name)
    assert package.title and package.description and package.fails_on and package.detect
    assert all("default" in each and each["description"] for each in package.params.values())
    assert all(slot.description for slot in package.inputs.values())
    assert next(iter(package.results.values())).unit
    assert package.untested == (name in ("ORCA", "GAMESS"))


@pytest.mark.parametrize(
    ("name", "result", "value", "kept"),
    [
        ("tblite", "energy", near(-309.98849, 1e-3), "optimised.xyz"),
        ("xtb", "energy", near(-5.070544), "xtbrestart"),
        ("MOPAC", "heat_of_formation", near(-57.80, 0.01), ".arc"),
        ("NWChem", "energy", near(-76.0103, 1e-3), "water.movecs"),
        ("Psi4", "energy", near(-76.0266, 1e-3), ""),
        ("LAMMPS", "energy", near(-4.117, 0.02), "log.lammps"),
        ("GROMACS", "energy", near(-0.93, 0.02), "md.cpt"),
    ],
)
def test_a_sample_runs_on_two_cores_whatever_its_name_and_line_ends(
    programs, name, result, value, kept
):
    programs.install(name)
    files = [
        (f"{ODD_NAME}.{file.rpartition('.')[2].upper()}", "\ufeff" + text.replace("\n", "\r\n"))
        for file, text in samples(name)
    ]
    task = programs.run(*files, cores=2)
    assert task["state"] == "completed", task["reason"]
    assert task["results"][result] == value
    outputs = programs.outputs(task)
    assert not kept or any(path.endswith(kept) for path in outputs)
    assert not any(re.search(r"\.(aoints|zmat|b)\b|timer\.dat|^#", path) for path in outputs)


class TestTblite:
    @pytest.fixture(autouse=True)
    def _installed(self, programs):
        programs.install("tblite")

    def test_running_out_of_steps_fails(self, programs):
        assert "did not converge" in programs.failure(*samples("tblite"), params={"steps": 1})

    def test_a_broken_geometry_says_so(self, programs):
        assert "could not be read" in programs.failure(("a.xyz", f"5\n\n{WATER}"))

    def test_a_free_title_an_atomic_number_and_a_charge_are_read(self, programs):
        hydroxide = "a.xyz", "2\nit's \"OH-, pbc=?\n8 0 0 0\nH 0 0 0.97\n\n\n"
        assert programs.results(hydroxide, params={"charge": -1})["energy"] == near(-127.39, 0.01)


class TestXtb:
    @pytest.fixture(autouse=True)
    def _installed(self, programs):
        programs.install("xtb")

    def test_running_out_of_cycles_fails_though_it_exits_zero(self, programs):
        task = programs.run(*samples("tblite"), params={"cycles": 1})
        assert (task["state"], task["attempts"][0]["exit_code"]) == ("failed", 0)
        assert "did not converge" in task["reason"]

    def test_a_broken_geometry_gives_its_own_message(self, programs):
        assert "a.xyz" in programs.failure(("a.xyz", "2\n\nO 0 0 0\nH 0 0\n"))

    def test_frequencies_give_a_free_energy(self, programs):
        results = programs.results(*samples("tblite"), method="ohess")
        assert results["energy"] == near(-11.391867)
        assert results["free_energy"] > results["energy"]
        assert results["imaginary_frequencies"] == 0

    def test_its_parameters_reach_it(self, programs):
        params = {"charge": 1, "unpaired": 1, "gfn": "1", "solvent": "water"}
        output = programs.read(programs.run(*samples("xtb"), method="sp", params=params), "stdout")
        assert re.search(rb"GFN1-xTB(?s:.*)Gsolv(?s:.*)total charge +(1\.0|0\.99)", output)


class TestMopac:
    @pytest.fixture(autouse=True)
    def _installed(self, programs):
        programs.install("MOPAC")

    @pytest.mark.parametrize(
        ("text", "reason"),
        [
            (f"PM7 NONSENSE\n\n\n{WATER}", "UNRECOGNIZED KEY-WORDS: (NONSENSE)"),
            ("PM7 CYCLES=1\n\n\nO 0 0 0\nH 0 1.2 0\nH 1.3 0 0\n", "did not converge"),
            (f"PM7 CHARGE=1 SINGLET\n\n\n{WATER}", "ODD NUMBER OF ELECTRONS"),
            (f"PM7\n\n\nQq 1 1 1\n{WATER}", "UNRECOGNIZED ELEMENT"),
            ("PM7\ntitle\n\n\n", "no geometry"),
        ],
    )
    def test_a_bad_input_fails_with_the_cause(self, programs, text, reason):
        assert reason in programs.failure(("a.mop", text))

    def test_its_thread_count_follows_the_grant(self, programs):
        task = programs.run(("a.txt", f"PM7 THREADS=32\n\n\n{WATER}"), cores=None)
        assert edits(task) == [("THREADS=32", "THREADS=2")]
        assert task["results"]["heat_of_formation"] == near(-57.80, 0.01)


def nwchem(lines):
    return "a.nw", f"start a\ngeometry\n{WATER}end\nbasis\n* library sto-3g\nend\n{lines}\n"


class TestNwchem:
    @pytest.fixture(autouse=True)
    def _installed(self, programs):
        programs.install("NWChem")

    @pytest.mark.parametrize(
        ("lines", "energy"),
        [
            ("memory 100 mb\ntask dft", -74.733246),
            ("task mp2", -74.999554),
            ("task ccsd(t)", -75.013713),
            ("tce; ccsd(t); end; task tce energy", -75.013713),
            ("task scf optimize", -74.965901),
            ("task mp2 freq", -74.999554),
            ("task ccsd gradient", -75.013645),
        ],
    )
    def test_the_energy_is_that_of_the_last_task(self, programs, lines, energy):
        assert programs.results(nwchem(lines))["energy"] == near(energy, 2e-6)

    @pytest.mark.parametrize(
        ("lines", "reason"),
        [
            ("driver; maxiter 1; end; task scf optimize", "optimisation did not converge"),
            ("scf; maxiter 1; end; task scf", "SCF did not converge"),
            ("ccsd; maxiter 1; end; task ccsd", "did not converge"),
            ("task nonsense", "unknown theory"),
        ],
    )
    def test_a_failure_has_its_cause(self, programs, lines, reason):
        assert reason in programs.failure(nwchem(lines))


def psi4(lines):
    return "a.in", f"molecule {{\n{WATER}}}\nset basis sto-3g\nset scf_type pk\n{lines}\n"


class TestPsi4:
    @pytest.fixture(autouse=True)
    def _installed(self, programs):
        programs.install("Psi4")

    @pytest.mark.parametrize(
        ("lines", "energy"),
        [
            ("memory 500 mb\nset mp2_type conv\nenergy('mp2')", -74.999554),
            ("energy('scf')\nenergy('ccsd(t)')", -75.013713),
            ("optimize('scf')", -74.965901),
            ("frequency('scf', dertype=1)", -74.963631),
        ],
    )
    def test_the_energy_is_that_of_the_last_calculation(self, programs, lines, energy):
        assert programs.results(psi4(lines))["energy"] == near(energy, 2e-6)

    @pytest.mark.parametrize(
        ("lines", "reason"),
        [
            ("set geom_maxiter 1\noptimize('scf')", "did not converge"),
            ("set ccenergy maxiter 1\nenergy('ccsd')", "did not converge"),
            ("energy('scf')\nenergy('nonsense')", "nonsense"),
        ],
    )
    def test_a_failure_has_its_cause(self, programs, lines, reason):
        assert reason in programs.failure(psi4(lines))

    def test_its_threads_and_memory_follow_the_grant(self, programs):
        show = "print('has', core.get_num_threads(), get_memory())"
        task = programs.run(psi4(f"memory 64 GB\nset_num_threads(32)\n{show}"), memory_mb=1400)
        assert b"has 1 800000000" in programs.read(task, "stdout")


def lammps(lines, first=""):
    solid = samples("LAMMPS")[0][1].partition("thermo 50")[0]
    return "a.in", f"{first}\n{solid}{lines}\n"


class TestLammps:
    @pytest.fixture(autouse=True)
    def _installed(self, programs):
        programs.install("LAMMPS")

    @pytest.mark.parametrize(
        "style", ["one", "multi", "custom etotal step", "custom step temp pe ke press etotal vol"]
    )
    def test_the_energy_is_the_last_of_any_thermo_style(self, programs, style):
        lines = f'run 5\nthermo_style {style}\nthermo 10\nrun 30\nprint "E $(etotal)"'
        task = programs.run(lammps(lines))
        printed = re.search(rb"^E (\S+)", programs.read(task, "stdout"), re.M)[1]
        assert task["results"]["energy"] == near(float(printed), 1e-4)

    def test_an_energy_that_the_last_run_lacks_is_not_taken_from_an_earlier_one(self, programs):
        results = programs.results(lammps("run 5\nthermo_style custom step pe\nrun 5"))
        assert set(results) == {"potential_energy", "unit_style"}

    def test_a_script_may_print_the_energy_itself(self, programs):
        script = lammps('run 5\nprint "FINAL_ETOTAL ${e}"')
        assert programs.results(script, params={"variables": "e=-1.25"})["energy"] == -1.25

    def test_its_own_grid_gives_way_to_the_grant(self, programs):
        task = programs.run(lammps("run 5", "processors 2 2 2"), cores=None)
        assert task["state"] == "completed", task["reason"]
        assert b"on 2 procs" in programs.read(task, "stdout")

    @pytest.mark.parametrize(
        ("lines", "reason"),
        [
            ("nonsense", "Unknown command"),
            ("run 50\nminimize 0 1e-12 2 100", "did not converge"),
        ],
    )
    def test_a_failure_has_its_cause(self, programs, lines, reason):
        assert reason in programs.failure(lammps(lines))


WATER_TOPOLOGY = (
    "water.top",
    '#include "amber99.ff/forcefield.itp"\n#include "amber99.ff/tip3p.itp"\n'
    "[ system ]\na box\n[ molecules ]\n",
)


class TestGromacs:
    @pytest.fixture(autouse=True)
    def _installed(self, programs):
        programs.install("GROMACS")

    def test_a_box_is_filled_with_water(self, programs):
        mdp = "a.mdp", "nsteps = 10\nnstcalcenergy = 5\nrcoulomb = 0.8\nrvdw = 0.8\n"
        task = programs.run(mdp, WATER_TOPOLOGY, params={"box": 2})
        averages = programs.read(task, "files/md.log").partition(b"A V E R A G E S")[2].split()
        assert task["results"]["energy"] < -1000
        assert f"{task['results']['energy']:.5e}".encode() in averages

    def test_files_come_in_any_order_and_a_ready_run_needs_no_other(self, programs):
        first = programs.run(*reversed(samples("GROMACS")))
        upload = SimpleUploadedFile("my run.tpr", programs.read(first, "files/md.tpr"))
        file = programs.api.post("/api/v1/files/", {"file": upload}, format="multipart").json()
        assert programs.results({"file": file["id"]}) == first["results"] != {}

    def test_a_run_that_is_too_long_for_its_wall_time_goes_on_from_its_checkpoint(self, programs):
        mdp = "a.mdp", "nsteps = -1\nrcoulomb = 0.8\nrvdw = 0.8\n"
        task = programs.post(mdp, WATER_TOPOLOGY, params={"box": 2}, wall_time=6).json()
        programs.cycle.until(Task.objects.filter(restarts=2, failures=0).exists)
        assert b"Restarting from checkpoint" in programs.read(task, "files/md.log?attempt=2")

    def test_a_minimisation_gives_its_potential_or_fails(self, programs):
        _, *system = samples("GROMACS")
        mdp = "integrator = steep\nemtol = 0.01\nnsteps = "
        assert programs.results(("a.mdp", mdp + "500\n"), *system)["energy"] == near(-0.99, 0.01)
        assert "did not converge" in programs.failure(("a.mdp", mdp + "1\n"), *system)

    def test_a_failure_has_its_cause(self, programs):
        mdp, top, gro = samples("GROMACS")
        assert "nonsense" in programs.failure(("a.mdp", "nonsense = 1\n"), top, gro)
        three = top[0], top[1].replace("Ar 2", "Ar 3")
        assert "does not match topology" in programs.failure(mdp, three, gro)

    def test_a_missing_structure_is_refused_at_once(self, programs):
        response = programs.post(*samples("GROMACS")[:2])
        assert response.status_code == 400
        assert "parameter box" in response.text


@pytest.fixture
def stand_in(programs, tmp_path):
    """Installs a script that shows its arguments and input, and then prints the given lines."""

    def install(name, output):
        program = tmp_path / name / "program"
        program.parent.mkdir()
        program.write_text(
            '#!/bin/sh\necho "called $0 $*"; cat ./*.inp; touch a.gbw a.tmp job.dat job.F08\n'
            f"cat <<'END'\n{output}\nEND\n"
        )
        program.chmod(0o755)
        programs.install(name, program=str(program), launcher=[sys.executable, "-c", "1/0"])
        return program

    return install


ORCA_ENERGY = "FINAL SINGLE POINT ENERGY       -76.321269\n"
ORCA_END = "      ****ORCA TERMINATED NORMALLY****"


class TestOrca:
    def test_it_starts_by_its_full_path_on_an_input_that_fits_the_grant(self, programs, stand_in):
        program = stand_in("ORCA", f"FINAL SINGLE POINT ENERGY  -76.1\n{ORCA_ENERGY}{ORCA_END}")
        text = f"! HF\n%pal\n  nprocs 32\nend\n%maxcore 1000\n* xyz 0 1\n{WATER}*\n"
        task = programs.run(("my water.inp", text), cores=None, method="tddft")
        assert task["results"] == {"energy": -76.321269}
        assert edits(task) == [("nprocs 32", "nprocs 2")]
        output = programs.read(task, "stdout").decode()
        assert f"called {program} my_water.inp\n{text.replace('32', '2')}" in output
        assert {"a.gbw", "a.tmp"} & programs.outputs(task) == {"a.gbw"}

    @pytest.mark.parametrize(
        ("output", "reason"),
        [
            (
                "   The optimization did not converge but reached the maximum number of\n"
                f"   optimization cycles.\n{ORCA_END}",
                "ran out of cycles",
            ),
            (f"  *  SCF NOT CONVERGED AFTER 125 CYCLES  *\n{ORCA_END}", "SCF did not converge"),
            ("ORCA finished by error termination in MDCI", "in MDCI"),
            ("", "did not terminate normally"),
        ],
    )
    def test_it_can_fail_though_it_exits_zero(self, programs, stand_in, output, reason):
        stand_in("ORCA", ORCA_ENERGY + output)
        assert reason in programs.failure(*samples("ORCA"))


GAMESS_SCF = " FINAL RHF ENERGY IS      -74.9636307892 AFTER  12 ITERATIONS\n"
GAMESS_END = " EXECUTION OF GAMESS TERMINATED NORMALLY Mon Jan  4 10:00:00 2027"


class TestGamess:
    @pytest.mark.parametrize(
        ("line", "energy"),
        [
            ("", -74.9636307892),
            ("      E(MP2)=       -74.9995537819\n", -74.9995537819),
            (" COUPLED-CLUSTER ENERGY E(   CCSD(T)) =      -75.0137131594\n", -75.0137131594),
        ],
    )
    def test_the_energy_is_that_of_the_highest_level(self, programs, stand_in, line, energy):
        stand_in("GAMESS", GAMESS_SCF + line + GAMESS_END)
        task = programs.run(*samples("GAMESS"))
        assert task["results"] == {"energy": energy}
        assert b"program job 00 1\n $CONTRL" in programs.read(task, "stdout")
        assert {"job.dat", "job.F08"} & programs.outputs(task) == {"job.dat"}

    @pytest.mark.parametrize(
        ("output", "reason"),
        [
            (f" SCF IS UNCONVERGED, TOO MANY ITERATIONS\n{GAMESS_END}", "SCF did not converge"),
            (
                f" ***** FAILURE TO LOCATE STATIONARY POINT, TOO MANY STEPS TAKEN\n{GAMESS_END}",
                "TOO MANY STEPS",
            ),
            (" EXECUTION OF GAMESS TERMINATED -ABNORMALLY- AT noon", "ABNORMALLY"),
        ],
    )
    def test_it_can_fail_though_it_exits_zero(self, programs, stand_in, output, reason):
        stand_in("GAMESS", GAMESS_SCF + output)
        assert reason in programs.failure(*samples("GAMESS"))
