# Its pack limit is in lab.yaml.
packages:
  - name: GAMESS
    title: GAMESS (US)
    description: Quantum chemistry, started through rungms. The input says what to compute.
    untested: true
    params:
      build:
        type: string
        pattern: '^\w[\w.-]*$'
        default: "00"
        description: The version that rungms is given, as in gamess.00.x.
    inputs:
      input:
        description: A GAMESS input.
        format: text
        as: job.inp
        sizes:
          # The shared MEMDDI of the same group counts too, on whichever side it stands.
          - &memory
            sets: memory_mb_per_core
            pattern: |-
              (?ix) \bMWORDS[ ]*=[ ]*(?P<value>\d+) (?<!!.*) (?<=\$SYSTEM[^$]*)
              (?<= (?:\bMEMDDI[ ]*=[ ]*(?P<value>\d+)\b[^$]*)? )
              (?= (?:[^$]*\bMEMDDI[ ]*=[ ]*(?P<value>\d+))? )
            units: {"": 8}
            headroom: 1.125
            overhead_mb: 300
            replace: "MWORDS={{ max(granted // 8, 1) }}"
          - <<: *memory
            pattern: '(?i)\bMEMORY *= *(\d+)(?<!!.*)(?<=\$SYSTEM[^$]*)'
            units: {"": 8.0e-6}
        sample:
          name: water.inp
          text: |2
             $CONTRL SCFTYP=RHF RUNTYP=ENERGY $END
             $BASIS GBASIS=STO NGAUSS=3 $END
             $DATA
            water
            C1
            O 8.0  0.00  0.00  0.12
            H 1.0  0.00  0.76 -0.47
            H 1.0  0.00 -0.76 -0.47
             $END
    # rungms starts the processes itself.
    commands:
      - {command: ["{{ program }}", job, "{{ params.build }}", "{{ cores }}"], launcher: false}
    parallel: mpi
    env: {SCR: ., USERSCR: .}
    features:
      atoms:
        input: input
        count: true
        pattern: '^[ \t]*[A-Za-z]\w*[ \t]+\d+\.?\d*(?:[ \t]+[-+]?\.?\d\S*){3}'
      basis:
        input: input
        type: text
        combine: all
        pattern: '(?i)\b(?:GBASIS|NGAUSS|N[DPF]FUNC)=[\w-]+(?<!!.*)'
      theory:
        input: input
        type: text
        combine: all
        pattern: '(?i)\b(?:SCFTYP|DFTTYP|CCTYP|CITYP|MPLEVL) *= *([\w()-]+)(?<!!.*)'
      kind:
        input: input
        type: text
        pattern: '(?i)\bRUNTYP *= *(\w+)(?<!!.*)'
    results:
      energy:
        pattern: '^ *(?:FINAL \S+ ENERGY IS|E\(MP2\) *=|COUPLED-CLUSTER ENERGY E\(.*\) *=) *(-?\d+\.\d+)'
        unit: Eh
    fails_on:
      - pattern: '(?P<value>SCF IS UNCONVERGED.*)(?![\s\S]*DENSITY CONVERGED)'
        reason: The SCF did not converge
      - pattern: '(?P<value>FAILURE TO LOCATE STATIONARY POINT[^*\n]*)'
        reason: The optimisation did not converge
      - {pattern: 'EXECUTION OF GAMESS TERMINATED -ABNORMALLY-', reason: GAMESS stopped}
      - pattern: EXECUTION OF GAMESS TERMINATED NORMALLY
        missing: true
        reason: GAMESS did not terminate normally
    discard: ["job.F[0-9]*"]
    detect: {programs: [rungms], args: [no-such-job], pattern: GAMESS execution script}
