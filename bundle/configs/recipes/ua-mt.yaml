# Uncertainty-aware mean teacher (Yu et al., MICCAI 2019).
recipe: ua-mt
extends: [protocols/common.yaml, protocols/standard-teacher.yaml]

method:
  _target_: sonoswitch.scripts.training.methods.ua_mt.UncertaintyAwareMeanTeacher
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  final_weight: 0.1
  passes: 8
