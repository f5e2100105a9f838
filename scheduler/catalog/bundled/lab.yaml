# The lab's own table. A limit may name a package that is not defined yet.
pack_limits:
  - {package: "", max_cores: 1, max_nodes: 1}
  - {package: GAMESS, max_cores: 1, max_nodes: 1}
  - {package: SEMP, max_cores: 1, max_nodes: 1}
  - {package: Plasmon, max_cores: 1, max_nodes: 1}
  - {package: QDLaser, max_cores: 1, max_nodes: 1}
  - {package: JAggregate, max_cores: 1, max_nodes: 1}
  - {package: Dalton, max_cores: 1, max_nodes: 1}
  - {package: NAEN, max_cores: 1, max_nodes: 1}
  - {package: TestP, max_cores: 1, max_nodes: 1}
  - {package: SWAN, max_cores: 1, max_nodes: 1}
  - {package: ORCA, max_cores: 8, max_nodes: 1}
  - {package: MD_KMC, max_cores: 8, max_nodes: 1}
  - {package: NanoFlow, max_cores: 8, max_nodes: 1}
  - {package: NTDMFT, max_cores: 8, max_nodes: 1}
  - {package: Upconversion, max_cores: 8, max_nodes: 1}
  - {package: Belman, max_cores: 8, max_nodes: 1}
  - {package: ORCA, software: windows, max_cores: 1, max_nodes: 1}
  - {package: MD_KMC, software: windows, max_cores: 0, max_nodes: 0}
launch_rules:
  - name: ORCA excited states take all free cores
    package: ORCA
    methods: [TDDFT, MCSCF+MR-CI]
    all_free_cores: true
    seconds: 240 / cores
