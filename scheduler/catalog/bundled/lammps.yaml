packages:
  - name: LAMMPS
    title: LAMMPS
    description: >-
      Classical molecular dynamics. Results are the last thermo values of the last run, in the
      script's own units.
    params:
      variables:
        type: string
        pattern: '^ *(\w+=[^\s''"\\]+( +|$))*$'
        default: ""
        description: Index variables for the script, such as "T=300 steps=1000".
    inputs:
      input:
        description: The input script. Data and potential files go beside it.
        format: text
        plain_name: true
        sizes:
          # Every core runs one rank of one thread, and LAMMPS lays out the grid.
          - sets: cores
            pattern: '^[ \t]*package[ \t]+omp[ \t]+(?P<value>[^\s#]+)'
            replace: package omp 1
          - sets: cores
            pattern: |-
              (?x) ^[ \t]*processors
              (?: (?:[ \t]+(?P<value>\d+)){3} | (?!(?:[ \t]+[*1]){3}(?!\S)) (?:[ \t]+[^\s\#]+){3} )
            replace: "processors * * *"
        sample:
          name: argon.in
          text: |
            units lj
            lattice fcc 0.8
            region cell block 0 5 0 5 0 5
            create_box 1 cell
            create_atoms 1 box
            mass 1 1.0
            pair_style lj/cut 2.5
            pair_coeff * * 1.0 1.0
            velocity all create 1.5 7 loop geom
            fix move all nve
            thermo 50
            run 200
    command:
      - "{{ program }}"
      - {args: [-in, "{{ inputs.input }}"]}
      - each: params.variables | words
        args: [-var, "{{ item.partition('=')[0] }}", "{{ item.partition('=')[2] }}"]
    parallel: mpi
    env:
      LAMMPS_POTENTIALS: "{{ program | prefix }}/share/lammps/potentials"
    features:
      steps:
        input: input
        combine: sum
        pattern: '^[ \t]*run[ \t]+(\d+)\b'
      box:
        input: input
        pattern: '^[ \t]*region[ \t]+\S+[ \t]+block(?:[ \t]+0(?:\.0*)?[ \t]+(?P<value>[\d.]+)(?!\S)){3}'
      copies:
        input: input
        pattern: '^[ \t]*replicate(?:[ \t]+(?P<value>\d+)\b){3}'
      pair_style:
        input: input
        type: text
        combine: all
        pattern: '^[ \t]*pair_style[ \t]+([^\s#]+)'
      kspace_style:
        input: input
        type: text
        pattern: '^[ \t]*kspace_style[ \t]+([^\s#]+)'
      minimisations:
        input: input
        count: true
        pattern: '^[ \t]*minimize\b'
    # Each pattern matches at the end of every run, so a column that the last run lacks gives
    # no value rather than an earlier run's. Its second branch reads `thermo_style multi`.
    results:
      energy:
        column: TotEng
        pattern: |-
          (?x) ^FINAL_ETOTAL[ ]+(?P<value>\S+) | ^Loop[ ]time
          (?<= (?: ^(?P<row>[ ]*-?\d.*)\n
                 | TotEng[ ]+=[ ]+(?P<value>\S+)(?:[ ].*)?\n (?:^\w+[ ]*=.*\n)* )?
               (?:WARNING.*\n)* Loop[ ]time )
        unit: input units
      potential_energy:
        column: PotEng
        pattern: |-
          (?x) ^Loop[ ]time
          (?<= (?: ^(?P<row>[ ]*-?\d.*)\n
                 | PotEng[ ]+=[ ]+(?P<value>\S+)(?:[ ].*)?\n (?:^\w+[ ]*=.*\n)* )?
               (?:WARNING.*\n)* Loop[ ]time )
        unit: input units
      temperature:
        column: Temp
        pattern: |-
          (?x) ^Loop[ ]time
          (?<= (?: ^(?P<row>[ ]*-?\d.*)\n
                 | Temp[ ]+=[ ]+(?P<value>\S+)(?:[ ].*)?\n (?:^\w+[ ]*=.*\n)* )?
               (?:WARNING.*\n)* Loop[ ]time )
        unit: input units
      unit_style: {pattern: '^ +Unit style +: (\w+)', type: string}
    fails_on:
      - {pattern: '^ERROR(?: on proc \d+)?: (?P<value>.*)', reason: LAMMPS stopped}
      - pattern: '^Loop time(?<=^(?P<value> *\d.*\b(?:nan|inf)\b.*)\nLoop time)'
        reason: The run blew up
      # A short minimisation before dynamics is often meant to stop early.
      - pattern: 'Stopping criterion = (?P<value>max (?:iterations|force evaluations))(?![\s\S]*^Loop time)'
        reason: The minimisation did not converge. It reached its limit
    discard: [log.cite]
    detect:
      programs: [lmp, lmp_mpi]
      args: [-h]
      pattern: 'Massively Parallel Simulator - (\d+ \w+ \d+)'
      launchers: [[mpirun.openmpi, -np, "{{ cores }}"], [mpirun, -np, "{{ cores }}"]]
pack_limits:
  - {package: LAMMPS, max_cores: 32, max_nodes: 1}
