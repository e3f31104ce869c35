# Cross-consistency training (Ouali et al., CVPR 2020).
recipe: cct
extends: [protocols/common.yaml]

method:
  _target_: sonoswitch.scripts.training.methods.cct.CrossConsistency
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  final_weight: 0.1
