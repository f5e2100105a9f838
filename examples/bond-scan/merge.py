#!/usr/bin/env python3
"""Writes the scan as curve.dat, and finds its minimum from the three lowest points."""

import json
import sys
from pathlib import Path

rows = json.loads(Path("results.json").read_text())["results"]
curve = [(row["params"]["r"], row["results"]["energy"]) for row in rows if row["step"] == "scan"]
Path("curve.dat").write_text("".join(f"{r:.2f} {energy:.8f}\n" for r, energy in curve))

lowest = min(range(len(curve)), key=lambda index: curve[index][1])
if lowest in (0, len(curve) - 1):
    sys.exit("The lowest point is at an end of the scan. Widen its range.")
(_, left), (r, middle), (following, right) = curve[lowest - 1 : lowest + 2]
print(f"minimum at {r + (following - r) * (left - right) / (2 * (left - 2 * middle + right)):.4f}")
