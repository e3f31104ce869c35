# Cross pseudo supervision (Chen et al., CVPR 2021).
recipe: cps
extends: [protocols/common.yaml]

method:
  _target_: sonoswitch.scripts.training.methods.cps.CrossPseudoSupervision
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  final_weight: 0.1
  peer: "%network_def"
