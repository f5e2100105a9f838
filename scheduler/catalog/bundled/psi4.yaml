packages:
  - name: Psi4
    title: Psi4
    description: Ab initio quantum chemistry. The energy is that of the input's last calculation.
    inputs:
      input:
        description: A Psi4 input, or a Python script that imports psi4.
        format: text
        plain_name: true
        sizes:
          - sets: cores
            pattern: '\bset_num_threads\((?<!#.*) *(?P<value>\d+)?(?:[^()\n]|\([^()\n]*\))*\)'
            replace: "set_num_threads({{ cores }})"
          - &memory
            sets: memory_mb
            pattern: '(?i)\bmemory(?<=^[ \t]*memory)[ \t]+(?P<value>\d*\.?\d+)[ \t]*(?P<unit>[kmgt]i?b)'
            units: {"": 1.0e-6, kb: 0.001, mb: 1, gb: 1000, tb: 1.0e+6,
                    kib: 0.001, mib: 1, gib: 1024, tib: 1048576}
            headroom: 1.25
            overhead_mb: 400
            replace: "memory {{ max(granted, 270) }} MB"  # Psi4 refuses less
          - <<: *memory
            pattern: |-
              (?ix) \bset_memory\( (?<!\#.*)
              (?: [ ]* (?:int\()? ["']? (?P<value>\d*\.?\d+(?:e\+?\d+)?) [ ]* (?P<unit>[kmgt]i?b|) ["']? [ ]* (?(?<=int\([^()]*)\)) \)
                | (?:[^()\n]|\([^()\n]*\))* \) )
            replace: "set_memory('{{ max(granted, 270) }} MB')"
        sample:
          name: water.in
          text: |
            molecule {
              O  0.00  0.00  0.12
              H  0.00  0.76 -0.47
              H  0.00 -0.76 -0.47
            }
            set basis cc-pvdz
            energy("scf")
    # Each method prints its energy in its own way, so ask Psi4 for it once the input has run.
    files:
      jobferry-psi4.py: |
        import os
        import traceback

        import psi4

        psi4.core.IOManager.shared_object().set_default_path(os.environ.get("TMPDIR", "."))
        psi4.core.set_memory_bytes({{ max((memory_mb - 400) * 800000, 270000000) }}, True)
        try:
            with open({{ inputs.input | tojson }}, encoding="utf-8", errors="replace") as _input:
                exec(compile(psi4.process_input(_input.read()), "<input as Python>", "exec"))
        except SystemExit as _exit:
            if _exit.code:
                raise
        except Exception:
            psi4.core.flush_outfile()
            print("\nThe input failed. " + traceback.format_exc(), flush=True)
            os._exit(1)  # after some errors, Psi4's own exit never returns
        if psi4.core.has_variable("CURRENT ENERGY"):
            psi4.core.flush_outfile()
            print("\nFinal energy of the input: %.12f" % psi4.core.variable("CURRENT ENERGY"))
    command: ["{{ program }}", -n, "{{ cores }}", --skip-preprocessor, jobferry-psi4.py, stdout]
    parallel: threads
    env: {PSI_SCRATCH: ., PYTHONUNBUFFERED: 1}
    features:
      atoms: {input: input, pattern: '^[ \t]*[A-Za-z]{1,2}(?:[ \t]+[-+]?\.?\d\S*){3}', count: true}
      heavy_atoms:
        input: input
        count: true
        pattern: '^[ \t]*(?![Hh][ \t])[A-Za-z]{1,2}(?:[ \t]+[-+]?\.?\d\S*){3}'
      basis:
        input: input
        type: text
        combine: all
        pattern: |-
          (?ix) \b(?:energy|optimize|opt|gradient|frequency|frequencies|freq|hessian) \( (?<!\#.*)
                 [ ]* ["'] [^"'/\n]+ / ([^"'\n]+)
            | \bbasis (?<!\#.*) (?:[ \t=]+|["'][ ]*:[ ]*) ["']? (\w[^\s"'{}]*)
      theory:
        input: input
        type: text
        combine: all
        pattern: |-
          (?ix) \b(?:energy|optimize|opt|gradient|frequency|frequencies|freq|hessian) \( (?<!\#.*)
          [ ]* ["'] ([^"'/\n]+)
      kind:
        input: input
        type: text
        combine: all
        pattern: '(?i)\b(energy|optimize|opt|gradient|frequency|frequencies|freq|hessian)\((?<!#.*)'
    results:
      energy: {pattern: '^Final energy of the input: (\S+)', unit: Eh}
    fails_on:
      - pattern: '(?P<value>Could not converge .*)(?![\s\S]*exiting successfully)'
        reason: The calculation did not converge
      - pattern: '(?P<value>Wave function not converged[^*\n]*)'
        reason: The calculation did not converge
      - pattern: '^The input failed\. .*\n(?:[ \t].*\n)*(?P<value>[\s\S]+)'
        reason: Psi4 stopped
    discard: [timer.dat, "psi.[0-9]*", __pycache__]
    detect: {programs: [psi4], args: [--version], pattern: '^(\d+\.\d+[\w.]*)\s*\Z'}
pack_limits:
  - {package: Psi4, max_cores: 8, max_nodes: 1}
