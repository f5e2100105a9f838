packages:
  - name: tblite
    title: Geometry optimisation (tblite)
    description: Finds the nearest stable shape of a molecule and its energy, by GFN2-xTB with ASE.
    params:
      charge: {type: integer, default: 0, description: "Total charge, in elementary charges."}
      unpaired: {type: integer, minimum: 0, default: 0, description: Number of unpaired electrons.}
      fmax:
        type: number
        exclusiveMinimum: 0
        default: 0.01
        description: It has converged when no force is larger than this, in eV/Å.
      steps: {type: integer, minimum: 1, default: 500, description: The most optimisation steps.}
    inputs:
      geometry:
        description: The molecule, as .xyz in Å, or in another format that ASE reads.
        format: text
        plain_name: true
        sample:
          name: ethanol.xyz
          text: |
            9
            ethanol
            C  -1.221  -0.224   0.000
            C   0.085   0.553   0.000
            O   1.154  -0.395   0.000
            H   1.990   0.083   0.000
            H  -2.073   0.459   0.000
            H  -1.283  -0.861   0.885
            H  -1.283  -0.861  -0.885
            H   0.142   1.198   0.887
            H   0.142   1.198  -0.887
    files:
      jobferry-tblite.py: |
        import io
        import re
        import sys
        from pathlib import Path

        import ase.io
        from ase.data import chemical_symbols
        from ase.optimize import BFGS
        from tblite.ase import TBLite


        def read(path):
            if path.suffix.lower() not in (".xyz", ".txt"):
                return ase.io.read(path)
            text = path.read_text(errors="replace").strip()
            if "Lattice=" in text or "Properties=" in text:
                return ase.io.read(io.StringIO(text), format="extxyz")
            # Any other title is free text, and an element may be given by its number.
            number = r"(?m)^[ \t]*(\d\d?)(?=(?:[ \t]+[-+.\d]\S*){3})"
            text = re.sub(number, lambda match: chemical_symbols[int(match[1])], text)
            return ase.io.read(io.StringIO(text), format="xyz")


        try:
            atoms = read(Path(sys.argv[1]))
        except Exception as error:
            sys.exit(f"Unreadable geometry: {type(error).__name__} {error}")
        atoms.calc = TBLite(
            method="GFN2-xTB",
            charge={{ params.charge }},
            multiplicity={{ params.unpaired + 1 if params.unpaired else "None" }},
            verbosity=0,
        )
        optimiser = BFGS(atoms, trajectory="optimisation.traj")
        converged = optimiser.run(fmax={{ params.fmax }}, steps={{ params.steps }})
        ase.io.write("optimised.xyz", atoms)
        if not converged:
            force = (atoms.get_forces() ** 2).sum(axis=1).max() ** 0.5
            sys.exit(f"Not converged: a force of {force:.3g} eV/Å is left after {optimiser.nsteps} steps")
        print(f"Converged in {optimiser.nsteps} steps")
        print(f"Final energy: {atoms.get_potential_energy():.6f} eV")
    command: ["{{ program }}", -u, jobferry-tblite.py, "{{ inputs.geometry }}"]
    parallel: threads
    large_stack: true
    env: {OMP_STACKSIZE: 512M}
    features:
      atoms: {input: geometry, pattern: '\A\s*(\d+)[ \t]*\n.*\n[ \t]*\w+(?:[ \t]+[-+.\d]\S*){3}'}
      heavy_atoms:
        input: geometry
        count: true
        pattern: '^[ \t]*(?![Hh][ \t])[A-Za-z]{1,2}(?:[ \t]+[-+]?\.?\d\S*){3}'
    max_cores: 2 * atoms
    results:
      energy: {pattern: '^Final energy: (\S+) eV', unit: eV, required: true}
      steps: {pattern: '^Converged in (\d+) steps', type: integer}
    fails_on:
      - file: stderr
        pattern: '^Not converged: (?P<value>.*)'
        reason: The optimisation did not converge
      - file: stderr
        pattern: '^Unreadable geometry: (?P<value>.*)'
        reason: The geometry could not be read. An .xyz has the atom count, a title, then one line for each atom
    detect:
      programs: [$PYTHON]
      args:
        - -c
        - import ase.optimize, tblite.ase, importlib.metadata as m; print("tblite", m.version("tblite"))
      pattern: '^tblite (\d\S*)'
pack_limits:
  - {package: tblite, max_cores: 8, max_nodes: 1}
