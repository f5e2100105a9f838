# The energy of N2 at 50 bond lengths, merged into one curve.
# Its last step takes the permission "Can run own programs".
#   jobferry submit examples/bond-scan/bond-scan.yaml
#   jobferry get bond-scan curve.dat
sweep:
  task:
    name: scan
    package: xtb
    method: sp
    cores: 1
    inputs: {geometry: n2.xyz}
  over:
    r: 0.90-1.39:0.01  # in angstrom; it fills {{ r }} in n2.xyz

final:
  name: merge
  package: program
  collect: []
  program:
    path: merge.py
    results:
      bond_length: {pattern: 'minimum at (\S+)', unit: Å}
