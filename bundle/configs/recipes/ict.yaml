# Interpolation consistency training (Verma et al., IJCAI 2019).
recipe: ict
extends: [protocols/common.yaml, protocols/standard-teacher.yaml]

method:
  _target_: sonoswitch.scripts.training.methods.ict.InterpolationConsistency
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  final_weight: 0.1
  beta: 0.2
