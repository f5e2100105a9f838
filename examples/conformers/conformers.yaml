# Turns the OH group of ethanol with a force field, then optimises the best frames with GFN2-xTB.
#   jobferry submit examples/conformers/conformers.yaml
tasks:
  - name: search
    package: xtb
    cores: 1
    params: {gfn: ff, control: torsion.inp}
    inputs: {geometry: ../ethanol.xyz}
    files: [torsion.inp]

  - name: refine
    package: xtb
    cores: 1
    params: {level: tight}
    each: {task: search, frames: xtbscan.log, best: 3}
