packages:
  - name: GROMACS
    title: GROMACS
    description: >-
      Molecular dynamics, from a ready .tpr, or from an .mdp, a topology and a structure or a box
      of solvent. Results are averages over the run, or the end of a minimisation.
    params:
      box:
        type: number
        minimum: 0
        default: 0
        description: >-
          The edge, in nm, of a cubic box to fill with solvent, around the structure if there is
          one. The molecules are added to the topology. With 0, none are added.
      solvent:
        type: string
        enum: [spc216, tip4p, tip5p]
        default: spc216
        description: The water that fills the box. spc216 serves every three-site model.
      maxwarn:
        type: integer
        minimum: 0
        default: 0
        description: How many warnings of grompp to accept.
    # GROMACS knows a file by its suffix, and so do these commands: the order does not matter.
    inputs:
      run:
        description: Run parameters (.mdp), or a ready run (.tpr) that needs nothing else.
        sample:
          name: argon.mdp
          text: |
            integrator = md
            dt = 0.005
            nsteps = 200
            nstcalcenergy = 10
      topology:
        description: The topology (.top). Files that it includes go beside it.
        required: false
        sample:
          name: argon.top
          text: |
            [ defaults ]
            1 2
            [ atomtypes ]
            Ar 39.948 0 A 0.34 0.996
            [ moleculetype ]
            Ar 0
            [ atoms ]
            1 Ar 1 Ar Ar 1 0
            [ system ]
            argon
            [ molecules ]
            Ar 2
      structure:
        description: The starting structure (.gro, .pdb or .g96).
        required: false
        sample:
          name: argon.gro
          text: |
            argon
            2
                1Ar      Ar    1   1.000   1.000   1.000
                2Ar      Ar    2   1.400   1.000   1.000
               3.0   3.0   3.0
      index: {description: Index groups (.ndx)., required: false}
      checkpoint: {description: A checkpoint (.cpt) to go on from., required: false}
    bad_inputs:
      - when: not inputs | ending_in('.mdp', '.tpr')
        reason: GROMACS needs run parameters (.mdp) or a ready run (.tpr).
      - when: inputs | ending_in('.mdp') and inputs | ending_in('.tpr')
        reason: Give an .mdp or a .tpr, not both. A .tpr holds its own parameters.
      - when: inputs | ending_in('.tpr') and params.box
        reason: A .tpr holds its own box. Leave out the parameter box.
      - when: inputs | ending_in('.mdp') and not inputs | ending_in('.top')
        reason: An .mdp needs a topology (.top) too.
      - when: inputs | ending_in('.mdp') and not (inputs | ending_in('.gro', '.pdb', '.g96') or params.box)
        reason: Give a structure (.gro, .pdb or .g96), or set the parameter box to the edge in nm of a box of water.
    commands:
      - when: params.box and not restart
        command:
          - "{{ program }}"
          - args: [-quiet, solvate, -cs, "{{ params.solvent }}", -box, "{{ params.box }}"]
          - args: [-p, "{{ inputs | ending_in('.top') }}", -o, solvated.gro]
          - args: [-cp, "{{ inputs | ending_in('.gro', '.pdb', '.g96') }}"]
            when: inputs | ending_in('.gro', '.pdb', '.g96')
      - when: inputs | ending_in('.mdp') and not restart
        command:
          - "{{ program }}"
          - args: [-quiet, grompp, -o, md.tpr, -maxwarn, "{{ params.maxwarn }}"]
          - args: [-f, "{{ inputs | ending_in('.mdp') }}", -p, "{{ inputs | ending_in('.top') }}"]
          - each: "['-c', '-r']"
            args:
              - "{{ item }}"
              - "{{ 'solvated.gro' if params.box else inputs | ending_in('.gro', '.pdb', '.g96') }}"
          - {args: [-n, "{{ inputs | ending_in('.ndx') }}"], when: inputs | ending_in('.ndx')}
          - {args: [-t, "{{ inputs | ending_in('.cpt') }}"], when: inputs | ending_in('.cpt')}
      - command:
          - "{{ program }}"
          - args: [-quiet, mdrun, -deffnm, md, -s, "{{ inputs | ending_in('.tpr') or 'md.tpr' }}"]
          - args: [-ntmpi, 1, -ntomp, "{{ cores }}", -pin, "off"]
          - args: [-cpi, "{{ inputs | ending_in('.cpt') }}"]
            when: inputs | ending_in('.tpr') and inputs | ending_in('.cpt') and not restart
          - arg: -noappend
            when: inputs | ending_in('.tpr') and inputs | ending_in('.cpt')
    checkpoint: {files: [md.cpt], along: ["md.*"], args: [-cpi, md.cpt]}
    parallel: threads
    env: {GMX_MAXBACKUP: -1}
    features:
      atoms:
        input: &any [run, topology, structure]
        pattern: '\A.*\n[ \t]*(\d+)[ \t\r]*\n'
      steps:
        input: *any
        pattern: 'nsteps(?<=^[ \t]*nsteps)[ \t]*=[ \t]*(\d+)'
      integrator:
        input: *any
        type: text
        pattern: 'integrator(?<=^[ \t]*integrator)[ \t]*=[ \t]*([\w-]+)'
      coulomb:
        input: *any
        type: text
        pattern: 'coulombtype(?<=^[ \t]*coulombtype)[ \t]*=[ \t]*([\w-]+)'
    # The log has names above values, in cells of 15 characters. Group 1 calls itself to pass as
    # many cells in the line of values as it did in the line of names.
    results:
      energy:
        file: "md*.log"
        pattern: '^(?:(.{15}(?1).{15}| {3}Total Energy.*\n)|Potential Energy += )(?P<value>.{14,15})'
        unit: kJ/mol
      potential_energy:
        file: "md*.log"
        pattern: '^(?:(.{15}(?1).{15}| {6}Potential.*\n)|Potential Energy += )(?P<value>.{14,15})'
        unit: kJ/mol
      temperature:
        file: "md*.log"
        pattern: '^(.{15}(?1).{15}| {4}Temperature.*\n)(?P<value>.{15})'
        unit: K
    fails_on:
      - file: stderr
        pattern: '^(?:ERROR|WARNING) 1 (?P<value>\[.*\n(?:.+\n)+)(?=[\s\S]*^(?:Too many warnings|There .* in input file))'
        reason: grompp refused the input
      - file: stderr
        pattern: '^(?:Program|Source file|Function):.*\n\n.*:\n(?P<value>(?:.+\n)+)'
        reason: GROMACS stopped
      - file: "md*.log"
        pattern: 'did not converge to Fmax'
        reason: The minimisation did not converge
      - {file: "md*.log", pattern: '^Finished mdrun', missing: true, reason: mdrun did not finish}
    discard: ["#*#", "temp.top*", "md_prev.cpt"]
    detect: {programs: [gmx], args: [--version], pattern: 'GROMACS version: +(\d[\d.]*)'}
pack_limits:
  - {package: GROMACS, max_cores: 16, max_nodes: 1}
