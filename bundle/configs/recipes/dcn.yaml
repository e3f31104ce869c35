# Rotation consistency, which segmentation libraries list as deep co-training.
recipe: dcn
extends: [protocols/common.yaml]

method:
  _target_: sonoswitch.scripts.training.methods.dcn.RotationConsistency
  network: "@network_def"
  optimizer: "@optimizer"
  schedule: "@schedule"
  final_weight: 0.1
