"""How many cores each bundled package really uses: `python -m benchmarks.cores [PACKAGE...]`.

CPU time over run time should be close to the cores granted, and never above them.
Run it on a quiet machine.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.live import LiveSite, live_site


def alkane(carbons: int) -> list[str]:
    """The atoms of a straight chain, one on each line."""
    atoms = []
    for index in range(carbons):
        x, side = 1.27 * index, (-1) ** index
        atoms.append(("C", x, 0.42 * side, 0.0))
        atoms += [("H", x, 1.06 * side, z) for z in (0.88, -0.88)]
    atoms.append(("H", -0.89, -0.2, 0.0))
    atoms.append(("H", 1.27 * (carbons - 1) + 0.89, 0.2 * (-1) ** carbons, 0.0))
    return [f"{element} {x:.3f} {y:.3f} {z:.3f}" for element, x, y, z in atoms]


def file(name: str, *lines: str) -> dict[str, str]:
    return {"name": name, "text": "\n".join([*lines, ""])}


def xyz(carbons: int) -> dict[str, str]:
    atoms = alkane(carbons)
    return file("alkane.xyz", str(len(atoms)), "alkane", *atoms)


def tasks() -> Iterator[tuple[str, dict[str, Any]]]:
    """What each input is, and its task."""

    def task(package: str, params: dict[str, Any] | None = None, **inputs: Any) -> dict[str, Any]:
        return {"package": package, "params": params, "inputs": inputs}

    yield "C30H62, optimisation", task("tblite", geometry=xyz(30))
    yield "C24H50, frequencies", task("xtb", geometry=xyz(24)) | {"method": "ohess"}
    mop = file("alkane.mop", "PM7 1SCF", "", "", *alkane(200))
    yield "C200H402, PM7", task("MOPAC", input=mop)
    dft = ("basis", "* library 6-31G*", "end", "dft", "xc b3lyp", "end", "task dft")
    nw = file("alkane.nw", "geometry", *alkane(5), "end", *dft)
    yield "C5H12, B3LYP/6-31G*", task("NWChem", input=nw)
    psi = file("alkane.in", "molecule {", *alkane(5), "}", "energy('b3lyp/cc-pvdz')")
    yield "C5H12, B3LYP/cc-pVDZ", task("Psi4", input=psi)
    argon = file(
        "argon.in",
        *("lattice fcc 0.8", "region cell block 0 14 0 14 0 14", "create_box 1 cell"),
        *("create_atoms 1 box", "mass 1 1", "pair_style lj/cut 2.5", "pair_coeff * * 1 1"),
        *("velocity all create 1.5 7", "fix move all nve", "run 2000"),
    )
    yield "10,976 atoms, 2,000 steps", task("LAMMPS", input=argon)
    mdp = file("water.mdp", "nsteps = 2500", "coulombtype = PME")
    top = file(
        "water.top",
        *('#include "amber99.ff/forcefield.itp"', '#include "amber99.ff/tip3p.itp"'),
        *("[ system ]", "water", "[ molecules ]"),
    )
    yield "4 nm of water, 2,500 steps", task("GROMACS", {"box": 4}, run=mdp, topology=top)


def measure(site: LiveSite, task: dict[str, Any], cores: int) -> list[str]:
    response = site.api.post("tasks/", json=task | {"cores": cores})
    if response.is_error:
        return ["", response.json()["errors"][0]["detail"]]
    ended = site.wait(response.json(), seconds=1800)
    if ended["state"] != "completed":
        return ["", ended["reason"]]
    attempt = ended["attempts"][-1]
    return [f"{attempt['seconds']:.1f}", f"{attempt['cpu_seconds'] / attempt['seconds']:.2f}"]


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", type=str.lower, help="by default, all")
    parser.add_argument("--cores", nargs="+", type=int, default=[1, 2])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, live_site(Path(folder)) as site:
        site.sign_in_as_admin()
        site.start()
        figures = [f"{what}, cores={n}" for n in options.cores for what in ("seconds", "CPU / run")]
        print_row("package", "input", *figures)
        print_row(*["---"] * (2 + len(figures)))
        for label, task in tasks():
            if not options.packages or task["package"].lower() in options.packages:
                cells = [cell for cores in options.cores for cell in measure(site, task, cores)]
                print_row(task["package"], label, *cells)


if __name__ == "__main__":
    main()
