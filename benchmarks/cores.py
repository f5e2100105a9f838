"""How many cores each bundled package really uses: `python -m benchmarks.cores [PACKAGE...]`.

CPU time over run time should be close to the cores granted, and never above them.
Run it on a quiet machine.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.inputs import OF_SIZE
from tests.live import LiveSite, live_site

INPUTS = {
    "tblite": (30, "C30H62, optimisation"),
    "xtb": (24, "C24H50, frequencies"),
    "MOPAC": (200, "C200H402, PM7"),
    "NWChem": (5, "C5H12, B3LYP/6-31G*"),
    "Psi4": (5, "C5H12, B3LYP/cc-pVDZ"),
    "LAMMPS": (14, "10,976 atoms, 2,000 steps"),
    "GROMACS": (2500, "4 nm of water, 2,500 steps"),
}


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
        for package, (size, label) in INPUTS.items():
            task = OF_SIZE[package](size)
            if not options.packages or task["package"].lower() in options.packages:
                cells = [cell for cores in options.cores for cell in measure(site, task, cores)]
                print_row(task["package"], label, *cells)


if __name__ == "__main__":
    main()
