import pytest

from scheduler.catalog import sizing
from scheduler.catalog.package import Package
from scheduler.problems import Refused, parse
from tests.catalog.bundled import bundled, samples

WATER = {"atoms": 3, "heavy_atoms": 1}


def features(package, *texts):
    return sizing.features(package, dict(zip(package.inputs, map(str.encode, texts), strict=False)))


def package_with(**feature):
    features = {"x": {"input": "a", "pattern": r"x=(.*)", **feature}}
    return parse(Package, {"name": "p", "command": ["p"], "inputs": ["a"], "features": features})


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("xtb", WATER | {"listed_atoms": 3}),
        ("tblite", {"atoms": 9, "heavy_atoms": 3}),
        ("MOPAC", WATER | {"theory": "pm7"}),
        ("NWChem", WATER | {"basis": "6-31g*", "theory": "scf"}),
        ("Psi4", WATER | {"basis": "cc-pvdz", "theory": "scf", "kind": "energy"}),
        ("ORCA", WATER | {"basis": "def2-svp", "theory": "b3lyp", "kind": "opt"}),
        ("GAMESS", {"atoms": 3, "basis": "gbasis=sto ngauss=3", "theory": "rhf", "kind": "energy"}),
        ("LAMMPS", {"steps": 200, "box": 125, "pair_style": "lj/cut"}),
        ("GROMACS", {"atoms": 2, "steps": 200, "integrator": "md"}),
    ],
)
def test_the_samples_give_their_features(name, read):
    assert features(bundled(name), *(text for _, text in samples(name))) == read


@pytest.mark.parametrize(
    ("name", "text", "read"),
    [
        (
            "MOPAC",
            "* note\nPM6-D3H4 1SCF Precise\n",
            {"theory": "pm6-d3h4", "kind": "1scf precise"},
        ),
        (
            "NWChem",
            "# * library sto-3g\ndft; xc PBE0; end\ntask dft optimize\ntask dft freq\n",
            {"theory": "dft", "functional": "pbe0", "kind": "freq optimize"},
        ),
        (
            "Psi4",
            "# energy('ccsd')\noptimize('MP2/cc-pVTZ')",
            {"basis": "cc-pvtz", "theory": "mp2", "kind": "optimize"},
        ),
        ("Psi4", "psi4.set_options({'basis': '6-31G(d,p)'})", {"basis": "6-31g(d,p)"}),
        (
            "ORCA",
            "# ! HF\n!DLPNO-CCSD(T) def2-SVP/C def2-TZVP # Opt\n%tddft nroots 5 end",
            {"basis": "def2-tzvp", "theory": "dlpno-ccsd(t)", "roots": 5},
        ),
        ("LAMMPS", "replicate 2 2 3\nrun 10\n# run 5\nrun 90", {"steps": 100, "copies": 12}),
        ("LAMMPS", "region r block -5 5 0 5 0 5\nrun ${steps}", {}),
    ],
)
def test_other_inputs_give_theirs(name, text, read):
    assert features(bundled(name), text) == read


def test_gromacs_reads_its_files_in_any_order():
    texts = [text for _, text in samples("GROMACS")]
    assert features(bundled("GROMACS"), *texts[::-1]) == features(bundled("GROMACS"), *texts)


def test_text_is_in_lower_case_and_bounded():
    read = features(package_with(type="text"), "x=A \t" + "B" * 500)
    assert read == {"x": ("a " + "b" * 500)[: sizing.LONGEST_TEXT]}


@pytest.mark.parametrize(
    "feature",
    [{"type": "text", "count": True}, {"combine": "all"}, {"input": ["a", "b"]}, {"input": []}],
)
def test_a_feature_that_makes_no_sense_is_refused(feature):
    with pytest.raises(Refused):
        package_with(**feature)
