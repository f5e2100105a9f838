packages:
  - name: xtb
    title: xtb
    description: Tight-binding quantum chemistry. By default, a GFN2-xTB geometry optimisation.
    methods:
      opt: {description: Optimise the geometry.}
      sp: {description: The energy of the geometry as given.}
      grad: {description: The energy and its gradient.}
      hess: {description: Frequencies at the geometry as given.}
      ohess: {description: "Optimise the geometry, then compute frequencies."}
    default_method: opt
    params:
      charge: {type: integer, default: 0, description: "Total charge, in elementary charges."}
      unpaired: {type: integer, minimum: 0, default: 0, description: Number of unpaired electrons.}
      gfn: {type: string, enum: ["2", "1", ff], default: "2", description: "GFN2, GFN1 or GFN-FF."}
      solvent:
        type: string
        pattern: '^([A-Za-z][A-Za-z0-9-]*)?$'
        default: ""
        description: An ALPB solvent, such as water. Empty for the gas phase.
      level:
        type: string
        enum: [crude, sloppy, loose, lax, normal, tight, vtight, extreme]
        default: normal
        description: How closely an optimisation must converge.
      cycles:
        type: integer
        minimum: 0
        default: 0
        description: The most optimisation cycles. With 0, xtb chooses by the molecule's size.
      control:
        type: string
        pattern: '^([^-].*)?$'
        default: ""
        description: The name of an xcontrol file among the task's files, for constraints.
    inputs:
      geometry:
        description: The molecule, as .xyz, .mol, .sdf, .pdb or Turbomole coord.
        format: text
        plain_name: true
        sample:
          name: water.xyz
          text: |
            3
            water
            O  0.00  0.00  0.12
            H  0.00  0.76 -0.47
            H  0.00 -0.76 -0.47
    command:
      - "{{ program }}"
      - "{{ inputs.geometry }}"
      - "--{{ method }}"
      - {arg: "{{ params.level }}", when: "method in ['opt', 'ohess']"}
      - {args: [--gfn, "{{ params.gfn }}"], when: params.gfn != 'ff'}
      - {arg: --gfnff, when: params.gfn == 'ff'}
      # Left out at zero, so that a charge in the file, or in .CHRG, still holds.
      - {args: [--chrg, "{{ params.charge }}"], when: params.charge}
      - {args: [--uhf, "{{ params.unpaired }}"], when: params.unpaired}
      - {args: [--alpb, "{{ params.solvent }}"], when: params.solvent}
      - {args: [--cycles, "{{ params.cycles }}"], when: params.cycles}
      - {args: [--input, "{{ params.control }}"], when: params.control}
      - {args: [-P, "{{ cores }}"]}
    parallel: threads
    large_stack: true
    env:
      OMP_STACKSIZE: "{{ min(max(memory_mb // cores, 512), 4096) }}M"
      OMP_MAX_ACTIVE_LEVELS: 1
      GFORTRAN_UNBUFFERED_PRECONNECTED: "y"
    features:
      atoms: {input: geometry, pattern: '\A\s*(\d+)[ \t]*\n.*\n[ \t]*\w+(?:[ \t]+[-+.\d]\S*){3}'}
      listed_atoms:
        input: geometry
        pattern: '(?:\A\s*\d+[ \t]*\n.*\n|\G(?!\A))[ \t]*\w+(?:[ \t]+[-+.\d]\S*){3}.*\n?'
        count: true
      heavy_atoms:
        input: geometry
        count: true
        pattern: '^[ \t]*(?![Hh][ \t])[A-Za-z]{1,2}(?:[ \t]+[-+]?\.?\d\S*){3}'
    bad_inputs:
      # xtb would drop the last atoms without a word.
      - when: listed_atoms > atoms
        reason: The .xyz file lists more atoms than its first line says. Correct that number.
    max_cores: 2 * atoms
    results:
      energy: {pattern: 'TOTAL ENERGY +(\S+) Eh', unit: Eh, required: true}
      free_energy: {pattern: 'TOTAL FREE ENERGY +(\S+) Eh', unit: Eh}
      gap: {pattern: 'HOMO-LUMO GAP +(\S+) eV', unit: eV}
      imaginary_frequencies: {pattern: '# imaginary freq\. +(\d+)', type: integer}
    fails_on:
      - pattern: '^\[ERROR\].*\n(?P<value>(?:[^#\n].*\n)+)'
        reason: xtb stopped
      - pattern: '(?P<value>FAILED TO CONVERGE[^*\n]*)'
        reason: The optimisation did not converge
      - pattern: '(?P<value>convergence criteria cannot be satisfied[^*\n]*)(?![\s\S]*criteria satisfied)'
        reason: The charges did not converge
    discard: [.xtboptok, .sccnotconverged, xtbtopo.mol, "*.tmp"]
    detect: {programs: [xtb], args: [--version], pattern: 'xtb version (\d[\w.]*)'}
pack_limits:
  - {package: xtb, max_cores: 8, max_nodes: 1}
