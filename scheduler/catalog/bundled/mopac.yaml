packages:
  - name: MOPAC
    title: MOPAC
    description: Semiempirical quantum chemistry. The input's keywords say what to compute.
    inputs:
      input:
        description: A MOPAC input, with keywords, two title lines and the geometry.
        format: text
        plain_name: true
        sizes:
          - sets: cores
            # Only on a line of keywords: a job's first line, or one that continues it.
            pattern: |-
              (?ix) \bTHREADS=(\d+)
              (?<= (?: \A | ^[ \t]*\w+ (?:[ \t]+[-+.\d]+){3,} [ \t]*\n [ \t]*\n )
                   (?:\*.*\n)* (?:.*[ ](?:\+\+?|&)(?:[ ].*)?\n)* ^(?!\*).* )
            replace: "THREADS={{ cores }}"
        sample:
          name: water.mop
          text: |
            PM7
            water

            O  0.00  0.00  0.12
            H  0.00  0.76 -0.47
            H  0.00 -0.76 -0.47
    command: ["{{ program }}", "{{ inputs.input }}"]
    parallel: threads
    large_stack: true
    env:
      OPENBLAS_NUM_THREADS: "{{ cores }}"  # its only threads are those of its linear algebra
    features:
      atoms:
        input: input
        pattern: '^[ \t]*[A-Za-z]{1,2}(?:\(.*\))?(?:[ \t,]+[-+]?\.?\d\S*){3}'
        count: true
      heavy_atoms:
        input: input
        count: true
        pattern: '^[ \t]*(?![Hh][ \t])[A-Za-z]{1,2}(?:[ \t]+[-+]?\.?\d\S*){3}'
      theory:
        input: input
        type: text
        pattern: '(?i)\A(?:\*.*\n)*.*?\b(PM[367][\w-]*|AM1|RM1|MNDOD?|INDO)\b'
      kind:
        input: input
        type: text
        combine: all
        pattern: '(?i)\b(1SCF|FORCE(?:TS)?|THERMO|TS|SADDLE|IRC|DRC|POLAR|MOZYME|PRECISE|UHF|EPS)\b'
    max_cores: 2 * atoms
    results:
      heat_of_formation: {file: "*.out", pattern: 'HEAT OF FORMATION = *(\S+) KCAL', unit: kcal/mol}
      ionization_potential: {file: "*.out", pattern: 'IONIZATION POTENTIAL += *(\S+) EV', unit: eV}
    fails_on:
      - file: "*.out"
        pattern: '(?P<value>UNRECOGNIZED ELEMENT NAME.*)'
        reason: MOPAC could not read the geometry
      - file: "*.out"
        pattern: '(?P<value>EXCESS NUMBER OF OPTIMIZATION CYCLES|NOT ENOUGH TIME FOR ANOTHER CYCLE)'
        reason: The optimisation did not converge
      - file: "*.out"
        pattern: '(?P<value>FAILED TO ACHIEVE SCF|UNABLE TO ACHIEVE SELF-CONSISTENCE(?!, JOB CONT))'
        reason: The SCF did not converge
      # MOPAC exits 0 whatever happens, and lists what went wrong in a box at the end.
      - file: "*.out"
        pattern: 'messages reported in this calculation.*\n.*\n \* +(?!JOB ENDED NORMALLY)(?P<value>\S.*?) *\*$'
        reason: MOPAC stopped
      - file: "*.out"
        pattern: '(?P<value>does not contain any atoms|no atoms were detected)'
        reason: MOPAC found no geometry after the line of keywords and the two title lines
      - file: "*.out"
        pattern: 'HEAT OF FORMATION|\b0SCF\b'
        missing: true
        reason: MOPAC computed nothing. See its .out file and stderr
      - file: "*.out"
        pattern: 'JOB ENDED NORMALLY|== MOPAC DONE =='
        missing: true
        reason: MOPAC did not reach the end of the job. See its .out file and stderr
    discard: ["*.temp", "fort.*"]
    detect: {programs: [mopac], args: [--version], pattern: 'MOPAC version (\d[\w.]*)'}
pack_limits:
  - {package: MOPAC, max_cores: 8, max_nodes: 1}
