packages:
  - name: NWChem
    title: NWChem
    description: Hartree-Fock, DFT, MP2 and coupled cluster. The input's tasks say what to compute.
    inputs:
      input:
        description: An NWChem input.
        format: text
        plain_name: true
        sizes:
          - sets: memory_mb_per_core
            # The total where there is one, or else the sum of stack, heap and global.
            pattern: |-
              (?ix) \bmemory (?<=(?:^|;)[ \t]*memory) (?<!\#.*)
              (?: (?:[^\n;\#]*\btotal)? [ \t]+ (?P<value>\d[\d.]*)
                  (?= (?:[^\n;\#]*? \b(?P<unit>[kmg]b|mw|bytes?)\b)? )
                | (?: [^\n;\#]*? \b(?:stack|heap|global) [ \t]+ (?P<value>\d[\d.]*)
                      [ \t]* (?P<unit>[kmg]b|mw|bytes?|) )+ )
              [^\n;\#]*
            units: {"": 7.63e-6, byte: 9.54e-7, bytes: 9.54e-7, kb: 0.001, mb: 1, gb: 1024, mw: 8}
            headroom: 1.125
            overhead_mb: 200
            replace: "memory total {{ granted }} mb"
            missing: "memory total {{ min(granted, 4000) }} mb"
        sample:
          name: water.nw
          text: |
            start water
            geometry
              O  0.00  0.00  0.12
              H  0.00  0.76 -0.47
              H  0.00 -0.76 -0.47
            end
            basis
              * library 6-31G*
            end
            task scf energy
    command: ["{{ program }}", "{{ inputs.input }}"]
    parallel: mpi
    large_stack: true
    env:
      NWCHEM_BASIS_LIBRARY: "{{ program | prefix }}/share/nwchem/libraries/"
      # Debian's Open MPI turns off the one-sided transport that NWChem needs between nodes.
      OMPI_MCA_osc: "{{ '^ucx' if nodes > 1 and program[:9] == '/usr/bin/' else '' }}"
    features:
      atoms:
        input: input
        pattern: '(?:^|;)[ \t]*[A-Za-z]\w{0,3}(?:[ \t]+[-+]?\.?\d\S*){3}'
        count: true
      unlisted_atoms:
        input: input
        pattern: '(?i)^[ \t]*(?:zmat|load|system|symmetry[ \t]+(?!(?:group[ \t]+)?c1\b))'
        count: true
      heavy_atoms:
        input: input
        count: true
        pattern: '^[ \t]*(?![Hh][ \t])[A-Za-z]{1,2}(?:[ \t]+[-+]?\.?\d\S*){3}'
      basis:
        input: input
        type: text
        combine: all
        pattern: '(?i)\blibrary(?<!#.*)[ \t]+"?([^\s";]+)'
      theory:
        input: input
        type: text
        combine: all
        pattern: '(?i)(?:^|;)[ \t]*task[ \t]+([\w()+]+)'
      functional:
        input: input
        type: text
        pattern: '(?i)(?:^|;)[ \t]*xc[ \t]+([^\n;#]+)'
      kind:
        input: input
        type: text
        combine: all
        pattern: '(?i)(?:^|;)[ \t]*task[ \t]+[\w()+]+[ \t]+(?!energy|ignore)(\w+)'
    max_cores: 2 * atoms if unlisted_atoms is undefined
    results:
      energy:
        # The first branch passes over the displaced geometries of numerical derivatives.
        # The second gives no value, so that a selected CI is not reported by its SCF energy.
        pattern: |-
          (?x) ^[ ](?: atom:[ ]+\d+[ ]xyz: | Reference[ ]energy[ ]+-\d )
               [\s\S]*? (?:^(?=@)|NWChem[ ]Input[ ]Module|\Z) (*SKIP)(*FAIL)
          | Configuration[ ]Driven[ ]CI[ ]Program
          | ^@[ ]+\d+[ ]+ (?P<value>-\d+\.\d+)
          | ^[ >|]* (?: Total[ ](?:SCF|DFT|DFT\+MP2|MCSCF|(?:RI-)?MP2|CCSD|CCSD\(T\)|PSPW|BAND)[ ]energy
                      | \S+[ ]total[ ]energy[ ]/[ ]hartree
                      | Corrected[ ]energy )
            [ :=]+ (?P<value>-?\d+\.\d+(?:E[-+]\d+)?)
        unit: Eh
    fails_on:
      - pattern: '^ *(?P<value>Failed to converge in maximum number of steps.*)'
        reason: The optimisation did not converge
      - pattern: '^ *(?P<value>Calculation failed to converge)(?![\s\S]*Total times)'
        reason: The SCF did not converge
      - pattern: '(?i)^ *(?P<value>\**maximum iterations exceeded\**)'
        reason: The coupled-cluster iterations did not converge
      - pattern: '^ -{72}\n (?P<value>\S.*?) +-?\d+\n -{72}\n -{72}\n +current input line'
        reason: NWChem stopped
      - {pattern: 'Total times +cpu', missing: true, reason: NWChem did not reach the end of its input}
    discard:
      - "*.aoints.*"
      - "*.gridpts.*"
      - "*.grinfo.*"
      - "*.cdints.*"
      - "*.ccsdints.*"
      - "*.moints*"
      - "*.b"
      - "*.b^-1"
      - "*.c"
      - "*.p"
      - "*.zmat"
      - "*.cfock"
      - "*.cphf_*"
      - "*.trials"
      - "*.dir_check_*"
    detect:
      programs: [nwchem]
      args: [/dev/null]
      pattern: 'Northwest Computational Chemistry Package \(NWChem\) (\d[\w.]*)'
      launchers: [[mpirun.openmpi, -np, "{{ cores }}"], [mpirun, -np, "{{ cores }}"]]
pack_limits:
  - {package: NWChem, max_cores: 16, max_nodes: 1}
