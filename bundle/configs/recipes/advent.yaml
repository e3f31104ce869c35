# Entropy minimisation (Vu et al., CVPR 2019).
recipe: advent
extends: [protocols/common.yaml]

method:
  _target_: sonoswitch.scripts.training.methods.advent.EntropyMinimisation
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  final_weight: 0.1
