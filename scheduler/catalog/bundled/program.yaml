packages:
  - name: program
    title: Your own program
    description: Runs the executable or folder that a task or a workflow brings as its `program`.
    needs_program: true
    params:
      args:
        type: [string, array]
        items: {type: [string, number]}
        format: words
        default: ""
        description: Arguments, as a list, or split as a shell would.
    command:
      - "{{ program }}"
      - {arg: "{{ item }}", each: params.args | words if params.args is string else params.args}
    detect: {programs: [sh], args: [-c, echo runs], pattern: runs}
pack_limits:
  - {package: program, max_cores: 1, max_nodes: 1}
