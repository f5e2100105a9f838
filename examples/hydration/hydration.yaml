# The free energy of ethene + water -> ethanol, with GFN2-xTB.
# Its last step takes the permission "Can run own programs".
#   jobferry submit examples/hydration/hydration.yaml
tasks:
  - name: optimise
    package: xtb
    cores: 1
    params: {level: tight}
    sweep:
      over: {geometry: molecules/*.xyz}

  # Each starts as soon as its own molecule is optimised.
  - name: frequencies
    package: xtb
    method: hess
    cores: 1
    each: {task: optimise}
    inputs:
      geometry: {task: optimise, path: xtbopt.xyz}

final:
  name: summary
  package: program
  collect: []  # it needs only the table of results
  program:
    path: summary.py
    results:
      reaction_free_energy: {pattern: 'ethanol: (\S+) kJ/mol', unit: kJ/mol}
