import pytest

from scheduler.catalog import detection
from tests.catalog.bundled import bundled

ORCA = "echo '* O   R   C   A *'; echo ' Program Version 6.0.1  -  RELEASE  -'; exit 2"
LAMMPS = "echo 'Large-scale Atomic/Molecular Massively Parallel Simulator - 2 Aug 2023'"


@pytest.fixture
def put(tmp_path, monkeypatch):
    """Writes a program into one of the two folders on the path."""
    monkeypatch.setenv("PATH", f"{tmp_path}/first:{tmp_path}/second")

    def write(path, code=""):
        program = tmp_path / path
        program.parent.mkdir(exist_ok=True)
        program.write_text(f"#!/bin/sh\n{code}\n")
        program.chmod(0o755)
        return str(program)

    return write


def test_the_screen_reader_is_passed_over_without_being_started(put, tmp_path):
    put("first/orca", f"# The GNOME screen reader\ntouch {tmp_path}/spoke")
    real = put("second/orca", ORCA)
    assert detection.find(bundled("ORCA")) == detection.Found(real, "6.0.1", [])
    assert not (tmp_path / "spoke").exists()


def test_a_program_with_the_name_but_another_answer_is_not_it(put):
    put("first/orca", "echo 43.1")
    assert detection.find(bundled("ORCA")) is None


def test_an_answer_without_a_version_gives_none(put):
    put("first/orca", "echo This program requires the name of a parameterfile as argument")
    assert detection.find(bundled("ORCA")).version == ""


def test_the_launcher_beside_the_program_goes_first(put):
    put("first/mpirun.openmpi")
    put("second/lmp", LAMMPS)
    own = put("second/mpirun")
    assert detection.find(bundled("LAMMPS")).launcher == [own, "-np", "{{ cores }}"]


def test_an_mpi_program_without_a_launcher_is_not_installed(put):
    put("first/lmp", LAMMPS)
    assert detection.find(bundled("LAMMPS")) is None


def test_a_program_that_never_answers_is_not_it(put, monkeypatch):
    monkeypatch.setattr(detection, "TIMEOUT_SECONDS", 0.05)
    put("first/xtb", "exec tail -f /dev/null")
    assert detection.find(bundled("xtb")) is None
