packages:
  - name: script
    title: Bash script
    description: Runs a Bash script. JOBFERRY_CORES holds the number of cores that it was given.
    superusers_only: true
    params:
      args: {type: string, format: words, default: "", description: "Arguments, split as a shell would."}
    inputs:
      script:
        description: The script.
        format: text
        sample: {name: hello.sh, text: "echo \"Hello from $JOBFERRY_CORES cores\"\n"}
    command:
      - "{{ program }}"
      - "{{ inputs.script }}"
      - {arg: "{{ item }}", each: params.args | words}
    detect: {programs: [bash], args: [--version], pattern: 'GNU bash, version (\d+\.\d+)'}
pack_limits:
  - {package: script, max_cores: 1, max_nodes: 1}
