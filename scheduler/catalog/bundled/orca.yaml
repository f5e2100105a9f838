# Its pack limits, and the launch rule for TDDFT and MCSCF+MR-CI, are in lab.yaml.
packages:
  - name: ORCA
    title: ORCA
    description: >-
      Quantum chemistry. The input says what to compute; the method only tells the launch rules
      what kind of work it is.
    untested: true
    methods:
      HF: {description: Hartree-Fock.}
      DFT: {description: Density functional theory.}
      MP2: {description: Second-order perturbation theory.}
      CC: {description: Coupled cluster.}
      TDDFT: {description: Excited states by time-dependent DFT.}
      MCSCF+MR-CI: {description: "Multiconfigurational SCF, then multireference CI."}
    inputs:
      input:
        description: An ORCA input. Files that it names, such as an .xyz or a .gbw, go beside it.
        format: text
        plain_name: true
        sizes:
          # PALn exists for a few counts only, so it gives way to a %pal block.
          - sets: cores
            pattern: '(?i)\bPAL(\d+)\b(?:\(\d+x\d+\))?(?<=^[ \t]*![^#\n]*)'
            replace: ""
          - sets: cores
            pattern: '(?i)\bnprocs(?:_world)?(?<!#.*)[\s=]+(\d+)'
            replace: "nprocs {{ cores }}"
            missing: "{% if cores > 1 %}%pal nprocs {{ cores }} end{% endif %}"
          # A group must divide the total, and one always does.
          - sets: cores
            pattern: '(?i)\bnprocs_group(?<!#.*)[\s=]+\d+'
            replace: nprocs_group 1
          - sets: memory_mb_per_core
            pattern: '(?i)%[ \t]*maxcore(?<!#.*)[\s=]+(\d+(?:\.\d*)?)'
            headroom: 1.35  # ORCA often takes more than it is told
            overhead_mb: 100
            replace: "%maxcore {{ granted }}"
            missing: "%maxcore {{ granted }}"
        sample:
          name: water.inp
          text: |
            ! B3LYP def2-SVP Opt
            * xyz 0 1
            O  0.00  0.00  0.12
            H  0.00  0.76 -0.47
            H  0.00 -0.76 -0.47
            *
    # ORCA calls mpirun itself, and only when it was started by its full path.
    commands:
      - {command: ["{{ program }}", "{{ inputs.input }}"], launcher: false}
    parallel: mpi
    env:
      LD_LIBRARY_PATH: "{{ program | prefix }}:{{ program | prefix }}/lib"
    features:
      atoms:
        input: input
        pattern: '^[ \t]*[A-Za-z]{1,2}(?::|\(\d+\))?(?:[ \t]+[-+]?\.?\d\S*){3}'
        count: true
      unlisted_atoms: {input: input, pattern: '(?i)\*[ \t]*(?:\w+file|gzmt)', count: true}
      heavy_atoms:
        input: input
        count: true
        pattern: '^[ \t]*(?![Hh][ \t])[A-Za-z]{1,2}(?:[ \t]+[-+]?\.?\d\S*){3}'
      basis:
        input: input
        type: text
        pattern: |-
          (?ix) (?<![^\s!]) ((?:ma-|aug-|dkh-|zora-)?(?:def2?-|cc-p|pc(?:seg)?-|[36]-\d|sto-)[^\s/\#]+)
          (?![^\s\#]) (?<=^[ \t]*![^\#\n]*)
      theory:
        input: input
        type: text
        combine: all
        pattern: |-
          (?ix) (?<![^\s!]) ((?:dlpno-|ri-)? (?:[ru]?hf|mp2|ccsd|casscf|nevpt2|xtb|(?:cam-)?b3lyp|blyp|bp86
            |b2plyp|w?b97|pbe|tpss|m06|r2scan|pw6b95)[^\s\#]*) (?<=^[ \t]*![^\#\n]*)
      kind:
        input: input
        type: text
        combine: all
        pattern: '(?i)\b((?:tight|loose)?opt(?:ts)?|(?:num)?freq|engrad|neb|irc|md|nmr)\b(?<=^[ \t]*![^#\n]*)'
      roots:
        input: input
        pattern: '(?i)\bnroots(?<!#.*)[\s=]+(\d+)'
    max_cores: 2 * atoms if unlisted_atoms is undefined
    results:
      energy: {pattern: '^ *FINAL SINGLE POINT ENERGY +(\S+)', unit: Eh}
      free_energy: {pattern: '^Final Gibbs free (?:energy|enthalpy)[ .]+(-?\d\S*) Eh', unit: Eh}
    fails_on:
      - pattern: '(?P<value>The optimization did not converge(?:\s+but\s+reached[^.]{0,80})?)'
        reason: The optimisation ran out of cycles
      - pattern: '(?P<value>SCF NOT CONVERGED AFTER +\d+ CYCLES)(?![\s\S]*SCF CONVERGED AFTER)'
        reason: The SCF did not converge
      - pattern: '(?i)FINAL SINGLE POINT ENERGY.*not fully converged(?![\s\S]*FINAL SINGLE POINT)'
        reason: The SCF did not converge
      - pattern: '^ *(?P<value>UNRECOGNIZED OR DUPLICATED KEYWORD.*\n.*|Error *: multiplicity.*)'
        reason: ORCA refused the input
      - {pattern: ORCA finished by error termination, reason: ORCA stopped}
      - {pattern: ORCA TERMINATED NORMALLY, missing: true, reason: ORCA did not terminate normally}
    discard: ["*.tmp", "*.tmp.*", "*.bas[0-9]", "*.hostnames"]
    detect:
      programs: [orca]
      never_start: '(?i)screen.?reader|gnome|at-?spi|GI_TYPELIB|^\s*(?:from|import) orca\b'
      args: [--version]
      pattern: '(?s)O {2,}R {2,}C {2,}A(?:.*?Program Version (\d[\d.]*))?|Program Version (\d[\d.]*) +- +RELEASE|name of a parameterfile'
