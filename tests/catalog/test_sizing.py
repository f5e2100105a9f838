import pytest
from hypothesis import given
from hypothesis import strategies as st

from scheduler.catalog import sizing
from scheduler.problems import Refused
from tests.catalog.bundled import bundled, samples

PER_CORE = "memory_mb_per_core"


def asked(name, text):
    return sizing.requested(bundled(name), {"input": text.encode()})


def rewritten(name, text, cores=2, memory_mb=2000):
    grant = {"cores": cores, "memory_mb": memory_mb}
    content, edits = sizing.rewrite(bundled(name).inputs["input"], text.encode(), grant)
    return content.decode(), edits


def cap(name, text):
    package = bundled(name)
    contents = {next(iter(package.inputs)): text.encode()}
    values = {"inputs": dict.fromkeys(contents, "file"), **sizing.features(package, contents)}
    sizing.check_inputs(package, values)
    return sizing.core_cap(package, values)


@pytest.mark.parametrize(
    ("name", "text", "cores", "after"),
    [
        ("ORCA", "%pal nprocs 32 end", 32, "%pal nprocs 2 end"),
        ("ORCA", "%PAL # wide\n  NPROCS = 32 # all\nEND", 32, "%PAL # wide\n  nprocs 2 # all\nEND"),
        ("ORCA", "%pal nprocs_world 8 nprocs_group 4 end", 8, "%pal nprocs 2 nprocs_group 1 end"),
        ("ORCA", "!PAL8", 8, "%pal nprocs 2 end\n!"),
        ("ORCA", "! HF pal16(4x4) Opt", 16, "%pal nprocs 2 end\n! HF  Opt"),
        ("MOPAC", "PM7 threads=12 1SCF\n", 12, "PM7 THREADS=2 1SCF\n"),
        ("MOPAC", "* note\nPM7 +\nTHREADS=4\n", 4, "PM7 +\nTHREADS=2\n"),
        ("MOPAC", "PM7\n\n\nH 0 0 0\n\nAM1 THREADS=4\n", 4, "AM1 THREADS=2\n"),
        ("Psi4", "psi4.set_num_threads(16, quiet=True)", 16, "psi4.set_num_threads(2)"),
        ("Psi4", "set_num_threads(os.cpu_count())", None, "set_num_threads(2)"),
        ("LAMMPS", "package omp 4 neigh no", 4, "package omp 1 neigh no"),
        ("LAMMPS", "processors 2 3 4 map xyz", 24, "processors * * * map xyz"),
        ("LAMMPS", "processors 4 2 *", None, "processors * * *"),
        ("LAMMPS", "processors * * 1", None, "processors * * 1"),
    ],
)
def test_an_input_asks_for_cores_and_is_rewritten_to_the_grant(name, text, cores, after):
    assert asked(name, text).get("cores") == cores
    assert rewritten(name, text)[0].endswith(after)


@pytest.mark.parametrize(
    ("name", "text", "field", "megabytes"),
    [
        ("ORCA", "%MaxCore 2000", PER_CORE, 2000),
        ("NWChem", "memory 2 gb", PER_CORE, 2048),
        ("NWChem", "start a; memory total 800 mb noverify", PER_CORE, 800),
        ("NWChem", "memory total 800 stack 300 mb", PER_CORE, 800),
        ("NWChem", "memory stack 1 gb heap 100 mb global 500 mb", PER_CORE, 1624),
        ("NWChem", "memory heap 100 stack 200 global 500 mb", PER_CORE, 800),
        ("NWChem", "memory 131072000", PER_CORE, 1000),
        ("Psi4", "memory 1.5 GB", "memory_mb", 1500),
        ("Psi4", "psi4.set_memory('2 GiB')", "memory_mb", 2048),
        ("Psi4", "set_memory(int(5e8))", "memory_mb", 500),
        ("GAMESS", " $SYSTEM MWORDS=100 $END", PER_CORE, 800),
        ("GAMESS", " $system memddi=50\n mwords=100 $end", PER_CORE, 1200),
        ("GAMESS", " $SYSTEM MWORDS=100 MEMDDI=50 $END", PER_CORE, 1200),
        ("GAMESS", " $SYSTEM MEMORY=100000000 $END", PER_CORE, 800),
    ],
)
def test_an_input_gets_its_memory_with_headroom_and_keeps_its_line(name, text, field, megabytes):
    request = asked(name, text)[field]
    assert megabytes * 1.1 < request < megabytes * 1.4 + 400
    assert rewritten(name, text, 1, request) == (text, [])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ORCA", "# %pal nprocs 32 end\n! HF # PAL8\n#%maxcore 9000\n* xyzfile 0 1 pal4.xyz"),
        ("MOPAC", "* THREADS=8\nPM7\nran with THREADS=8\n\n"),
        ("NWChem", '# memory 9 gb\ntitle "memory 9 gb"\ntask scf # a; memory 9 gb'),
        ("Psi4", "# memory 9 GB\n# set_num_threads(8)\nx = 1  # set_memory('9 GB')"),
        ("LAMMPS", "# package omp 8\n#processors 2 2 2"),
        ("GAMESS", "! $SYSTEM MWORDS=900 $END\n $DATA\nMWORDS=900\n $END"),
    ],
)
def test_a_comment_is_not_a_request(name, text):
    assert asked(name, text) == {}
    assert rewritten(name, text)[0].endswith(text)


@given(
    line=st.sampled_from(
        [
            ("ORCA", "%maxcore {}"),
            ("NWChem", "memory {} mb"),
            ("Psi4", "memory {} mb"),
            ("GAMESS", " $SYSTEM MWORDS={} $END"),
        ]
    ),
    number=st.integers(1, 10**6),
    cores=st.integers(1, 64),
    per_core=st.integers(800, 10**5),
)
def test_a_working_copy_never_asks_for_more_than_the_grant(line, number, cores, per_core):
    name, text = line[0], line[1].format(number)
    copy, _ = rewritten(name, text, cores, cores * per_core)
    again = asked(name, copy)
    assert again.get("cores", 1) <= cores
    assert 0 < again.get("memory_mb", again.get(PER_CORE, 0) * cores) <= cores * per_core
    assert rewritten(name, copy, cores, cores * per_core) == (copy, [])


def test_an_xyz_with_more_atoms_than_it_says_is_refused_but_a_second_frame_is_not():
    frame = "2\n\nH 0 0 0\nH 0 0 0.74\n"
    assert cap("xtb", frame * 2) == 4
    with pytest.raises(Refused, match="more atoms"):
        cap("xtb", frame + "O 1 1 1")


def test_a_quote_without_inputs_is_not_refused_for_them():
    sizing.check_inputs(bundled("GROMACS"), {"inputs": {"run": ""}, "params": {"box": 0}})


def test_each_change_is_listed():
    assert rewritten("ORCA", "%pal nprocs 32 end\n", 4, 5800)[1] == [
        {"before": "nprocs 32", "after": "nprocs 4"},
        {"before": "", "after": "%maxcore 1000"},
    ]


@pytest.mark.parametrize("name", ["xtb", "tblite", "MOPAC", "NWChem", "ORCA"])
def test_a_small_molecule_has_a_cap_that_ethanol_is_clear_of(name):
    ethanol = samples("tblite")[0][1]
    assert cap(name, ethanol) >= 8
    assert cap(name, "2\nhydrogen\nH 0 0 0\nH 0 0 0.74\n") == 4


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("xtb", "$coord\n0 0 0 h\n$end\n"),
        ("NWChem", "geometry\nsymmetry ih\nC 0.7 0 3.4\nend\n"),
        ("ORCA", "* xyzfile 0 1 big.xyz\n"),
    ],
)
def test_an_input_that_hides_its_size_has_no_cap(name, text):
    assert cap(name, text) is None
