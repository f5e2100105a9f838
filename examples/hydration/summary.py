#!/usr/bin/env python3
"""Prints each molecule's free energy, and that of the reaction. A final step finds results.json."""

import json
import sys
from pathlib import Path

KJ_PER_MOL = 2625.4996  # in one hartree

rows = json.loads(Path("results.json").read_text())["results"]
molecules = {
    row["index"]: Path(row["inputs"]["geometry"]).stem for row in rows if row["step"] == "optimise"
}
free = {}
for row in rows:
    if row["step"] == "frequencies":
        name = molecules[row["index"]]
        if row["results"]["imaginary_frequencies"]:
            sys.exit(f"{name} is not at a minimum: it has an imaginary frequency.")
        free[name] = row["results"]["free_energy"]
        print(f"{name:<8} {free[name]:.6f} Eh")

change = (free["ethanol"] - free["ethene"] - free["water"]) * KJ_PER_MOL
print(f"ethene + water -> ethanol: {change:.1f} kJ/mol")
