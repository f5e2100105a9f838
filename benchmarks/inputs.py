"""Inputs of any size for the bundled packages."""

from collections.abc import Callable
from typing import Any

Task = dict[str, Any]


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


def task(package: str, params: dict[str, Any] | None = None, **inputs: Any) -> Task:
    return {"package": package, "params": params, "inputs": inputs}


def nwchem(carbons: int) -> Task:
    dft = ("basis", "* library 6-31G*", "end", "dft", "xc b3lyp", "end", "task dft")
    return task("NWChem", input=file("alkane.nw", "geometry", *alkane(carbons), "end", *dft))


def psi4(carbons: int) -> Task:
    lines = ("molecule {", *alkane(carbons), "}", "energy('b3lyp/cc-pvdz')")
    return task("Psi4", input=file("alkane.in", *lines))


def lammps(cells: int) -> Task:
    argon = file(
        "argon.in",
        *("lattice fcc 0.8", f"region cell block {f'0 {cells} ' * 3}", "create_box 1 cell"),
        *("create_atoms 1 box", "mass 1 1", "pair_style lj/cut 2.5", "pair_coeff * * 1 1"),
        *("velocity all create 1.5 7", "fix move all nve", "run 2000"),
    )
    return task("LAMMPS", input=argon)


def gromacs(steps: int) -> Task:
    mdp = file("water.mdp", f"nsteps = {steps}", "coulombtype = PME")
    top = file(
        "water.top",
        *('#include "amber99.ff/forcefield.itp"', '#include "amber99.ff/tip3p.itp"'),
        *("[ system ]", "water", "[ molecules ]"),
    )
    return task("GROMACS", {"box": 4}, run=mdp, topology=top)


OF_SIZE: dict[str, Callable[[int], Task]] = {
    "tblite": lambda carbons: task("tblite", geometry=xyz(carbons)),
    "xtb": lambda carbons: task("xtb", geometry=xyz(carbons)) | {"method": "ohess"},
    "MOPAC": lambda n: task("MOPAC", input=file("alkane.mop", "PM7 1SCF", "", "", *alkane(n))),
    "NWChem": nwchem,
    "Psi4": psi4,
    "LAMMPS": lammps,
    "GROMACS": gromacs,
}
